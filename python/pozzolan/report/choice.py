"""The part of a report on the mix that `optimize` chose."""

from collections.abc import Iterator
from typing import Any

from .. import plots
from ..design.results import Optimum
from ..wording import percent
from .about import with_unit
from .markup import Html, bullets, figure_text, picture, table, tag


def chosen_mix(best: Optimum[Any]) -> Iterator[Html]:
    yield tag("h2", "The chosen mix")
    if not best.is_met:
        yield tag("p", "This mix does not meet every demand. It is only the nearest.", class_="warning")
    objective = best.minimize.strip().splitlines()[-1]
    yield tag(
        "p",
        "It was chosen to minimise ",
        tag("code", objective),
        f", which comes to {figure_text(best.objective, 5)}.",
    )
    quantities = {
        name: each for verdict in best.verdicts for name, each in verdict.demand.model.quantities.items()
    }
    rows = [
        [
            tag("code", name),
            figure_text(value, 5),
            quantities[name].unit if name in quantities else "",
            "chosen"
            if name in best.choice
            else "derived"
            if isinstance(best.inputs.get(name), str)
            else "given",
        ]
        for name, value in (best.choice | best.mix).items()
    ]
    yield table(["Quantity", "Value", "Unit", ""], rows, numeric=[1])

    yield tag("h3", "Its demands")
    demands = [
        [
            each.demand.name,
            each.demand.model.name,
            each.demand.limits if each.demand.has_upper else f"at least {each.demand.limits}",
            with_unit(each.prediction, each.demand.model.output),
            percent(each.demand.confidence, 4),
            percent(each.confidence, 4),
        ]
        for each in best.verdicts
    ]
    header = ["Result", "By", "Demand", "Predicted", "Confidence asked", "Confidence reached"]
    yield table(header, demands, numeric=[2, 3, 4, 5])
    others = [f"{percent(chance, 4)} by {name}" for name, chance in best.siblings.items() if chance == chance]
    if others:
        yield tag("p", f"Other published equations give it a confidence of {', and '.join(others)}.")
    yield picture(plots.plot(best), "The results that this mix may give, against the demands.")

    yield tag("h3", "What limits it")
    yield tag("p", "A better mix is ruled out by:" if best.active else "No demand or range holds it back.")
    yield bullets(limit.replace(" >= ", " ≥ ").replace(" <= ", " ≤ ") for limit in best.active)
    yield from (tag("p", f"Note: {note}.", class_="aside") for note in best.notes)
