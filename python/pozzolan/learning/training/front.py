"""What `train_front` returns."""

from collections.abc import Callable, Sequence
from typing import Any, overload

from ... import checks
from ...model import Model
from ...notes import Option
from ...presentation import TabularResult, tabulate
from ...wording import legible
from .equation import Equation


class EquationFront(TabularResult, Sequence[Model]):
    """The best equation of each size, shortest first. Each fits the tests better than the one before.

    Attributes
    ----------
    chosen : Model
        The shortest equation whose error is within the noise of the best, which is what `train` returns.
    """

    def __init__(self, models: Sequence[Model], chosen: Model) -> None:
        self._models, self.chosen = tuple(models), chosen

    @overload
    def __getitem__(self, index: int) -> Model: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Model]: ...
    def __getitem__(self, index: int | slice) -> Model | Sequence[Model]:
        return self._models[index]

    def __len__(self) -> int:
        return len(self._models)

    def at_most(self, nodes: int) -> Model:
        """Return the longest equation that has at most so many nodes, or else the shortest."""
        nodes = checks.whole(Option("nodes"), nodes, 1)
        return next((model for model in reversed(self) if model.report["nodes"] <= nodes), self[0])

    def labelled(self, label: Callable[[Model], Model]) -> "EquationFront":
        """Return the front with each model as `label` gives it back, as with a table's units."""
        models = list(map(label, self))
        return EquationFront(
            models, next(new for old, new in zip(self, models, strict=True) if old is self.chosen)
        )

    def to_table(self) -> dict[str, list[Any]]:
        stages = [model.stages[0] for model in self]
        table: dict[str, list[Any]] = {"nodes": [stage.report["nodes"] for stage in stages]}
        for name in self.chosen.report["metrics"]:
            table[f"{name}_rmse"] = [stage.report["metrics"][name]["rmse"] for stage in stages]
        table["chosen"] = [model is self.chosen for model in self]
        table["formula"] = [
            Equation(stage.formula, dict(stage.parameters)).with_numbers() for stage in stages
        ]
        return table

    def _repr_html_(self) -> str:
        """Show the table in a notebook, with each equation typeset."""
        from ...formats.exporters.typeset import mathml

        table = self.to_table()
        marks, _ = table.pop("chosen"), table.pop("formula")
        rows = ["".join(f"<th>{title}</th>" for title in (*table, "equation"))]
        for model, is_chosen, *figures in zip(self, marks, *table.values(), strict=True):
            cells = [f"<b>{legible(each)}</b>" if is_chosen else legible(each) for each in figures]
            lines = "".join(f"<div style='margin: 0.5em 0'>{line}</div>" for line in mathml(model))
            equation = f"<td style='text-align: left'>{lines}</td>"
            rows.append("".join(f"<td>{cell}</td>" for cell in cells) + equation)
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table><p>The chosen equation is in bold.</p>"

    def __repr__(self) -> str:
        table = self.to_table()
        marks = ["", *("*" if is_chosen else "" for is_chosen in table.pop("chosen"))]
        formulas = ["formula", *(text.replace("\n", "; ") for text in table.pop("formula"))]
        lines = zip(tabulate(table).splitlines(), marks, formulas, strict=True)
        title = f"Equations for {self.chosen.output.label}; * is the shortest within the noise of the best"
        return "\n".join([title, *(f"{figures} {mark:1} {formula}" for figures, mark, formula in lines)])
