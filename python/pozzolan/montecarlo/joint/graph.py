"""One graph for several results, in which whatever they have in common is one node."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import combinations

from ...caching import cached_property
from ...distributions.draw import MEDIAN, Draw
from ...formula.graph import Node, Operand, apply, as_node, constant, walk, where
from ...formula.lowering import all_of
from ...model.chain import Link
from ..graph import Graphs, Outcome, graphs_of
from .errors import Matrix, Pair, between_ages, cholesky, dot, reciprocal, root
from .problem import JointProblem
from .student import normal_score


class MemberGraphs(Graphs):
    """The builder of one result among several. It takes the draws once they are correlated."""

    problem: JointProblem

    def numbers(self) -> list[Node]:
        """A result is not missing because an input that only the others use is."""
        problem = self.problem
        used = problem.derived.sources(problem.model.inputs)
        drawn = [each for name in sorted(used) for each in problem.dimensions_of(name)]
        numbers = [
            number for name in (*drawn, *problem.errors.values()) for number in self.parameters_of(name)
        ]
        given = [self.below, self.above, *(self.constant(name) for name in problem.constants if name in used)]
        return numbers + [number for number in given if number is not None]


class JointGraphs(Graphs):
    problem: JointProblem

    def __init__(self, problem: JointProblem) -> None:
        super().__init__(problem)
        self.members = {name: MemberGraphs(problem.member(name)) for name in problem.models}
        for member in self.members.values():
            member.shifts = self.shifts
        #: The dimensions that are model errors, in the order of `error_matrix`.
        self.errors = [name for name in problem.distributions if name in problem.layout.sources]

    def correlate(self, draws: Sequence[Draw]) -> list[Draw]:
        mixed = dict(zip(self.problem.distributions, super().correlate(draws), strict=True))
        scores = [mixed[name].score for name in self.errors]
        for name, weights in zip(self.errors, self.error_factor, strict=True):
            if any(weight != 0 for weight in weights[:-1]):
                mixed[name] = Draw.from_score(as_node(dot(weights, scores)))
        return list(mixed.values())

    def outcomes(self, draws: Sequence[Draw]) -> dict[str, Outcome]:
        """Each result's outcome, from draws that are already correlated."""
        return {name: member.outcome(draws) for name, member in self.members.items()}

    def outcomes_of_uniforms(self) -> dict[str, Outcome]:
        return self.outcomes(self.correlate([Draw.from_uniform(u) for u in self.variables]))

    def outcomes_of_scores(self, scores: Sequence[Node]) -> dict[str, Outcome]:
        return self.outcomes(self.correlate([Draw.from_score(score) for score in scores]))

    def outcome(self, draws: Sequence[Draw]) -> Outcome:
        # Correlated errors are not free given the other dimensions, so none can be integrated out.
        if self.problem.focus is not None:
            return self.members[self.problem.focus].outcome(draws)._replace(last_error=None)
        outcomes = self.outcomes(draws)
        first = next(iter(outcomes.values()))
        combine = self._weighted_sum if self.problem.summed else self.least_margin
        value, trimmed, exact = (
            combine({name: getattr(each, field) for name, each in outcomes.items()})
            for field in ("value", "trimmed", "exact")
        )
        links = [link for each in outcomes.values() for link in each.links]
        return Outcome(first.entries, links, value, trimmed, exact, None, first.formulas)

    def limits_at_medians(self) -> list[Node]:
        return [limit for name in self._judged() for limit in self.members[name].limits_at_medians()]

    def numbers(self) -> list[Node]:
        return list(
            dict.fromkeys(number for name in self._judged() for number in self.members[name].numbers())
        )

    def _judged(self) -> list[str]:
        problem = self.problem
        return list(problem.summed or problem.demands) if problem.focus is None else [problem.focus]

    def _weighted_sum(self, values: dict[str, Node]) -> Node:
        weights = self.parameters[-len(self.problem.summed) :]
        return as_node(dot(weights, [values[name] for name in self.problem.summed]))

    def least_margin(self, values: dict[str, Node]) -> Node:
        """Each margin is measured in its own size at the medians, so that results in any units compare."""
        margins = []
        for name, member in self.members.items():
            typical = member.median_links[-1].result
            for sign, threshold in ((1, member.below), (-1, member.above)):
                if threshold is not None:
                    size = abs(typical - threshold) + 1e-3 * abs(threshold)
                    size = where(apply("within", size, 1e-300, 1e300), size, 1)
                    margins.append((values[name] - threshold) * (sign / size))
        return reduce(partial(extreme, "min"), margins) if margins else constant(0)

    def correlation(self, first: str, second: str) -> Operand:
        """That of two errors, by name."""
        return self.error_matrix[self.errors.index(first)][self.errors.index(second)]

    @cached_property
    def error_factor(self) -> Matrix:
        return cholesky(self.error_matrix)

    @cached_property
    def error_matrix(self) -> Matrix:
        """The correlations of the errors' normal scores: those that are known, and the safe side for the rest."""
        layout = self.problem.layout
        known: dict[Pair, Operand] = {}
        for (first, second), batch in layout.batches.items():
            ages = [self.median_link(name).inputs[batch.age] for name in (first, second)]
            known[first, second] = between_ages(batch, *ages)
        known |= self.problem.stated_correlations
        matrix = [
            [1.0 if a == b else known.get((min(a, b), max(a, b)), 0.0) for b in self.errors]
            for a in self.errors
        ]
        groups = layout.groups(known)
        labels = [groups[name] for name in self.errors]
        directions = [self._direction(name) for name in self.errors]
        # Errors that fail in opposite directions are least favourable if their failures never coincide. So the
        # sum of those that fail by being low is taken to be the sum of those that fail by being high.
        sides = {label: dot(directions, [float(each == label) for each in labels]) for label in labels}
        low, high = (
            _loadings(
                matrix,
                [
                    _where_positive(sign * sides[label], g)
                    for label, g in zip(labels, directions, strict=True)
                ],
            )
            for sign in (-1.0, 1.0)
        )
        for i, row in enumerate(matrix):
            for j in range(len(row)):
                if labels[i] != labels[j]:
                    opposed = dot([low[i], high[i]], [high[j], low[j]])
                    row[j] = 0.0 if opposed == 0 else -opposed
        for i, j in combinations(range(len(matrix)), 2):
            if (is_same := self._same_inputs(self.errors[i], self.errors[j])) is not None:
                for k in range(len(matrix)):
                    if k != j:
                        matrix[j][k] = matrix[k][j] = where(is_same, matrix[i][k], matrix[j][k])
        return matrix

    def _same_inputs(self, first: str, second: str) -> Node | None:
        """Whether two errors are one in this row: a bound input, say, has the very value that is given for it."""
        problem, sources = self.problem, [self.problem.layout.sources[name] for name in (first, second)]
        if (
            tuple(sorted((first, second))) in problem.stated_correlations
            or sources[0].result == sources[1].result
        ):
            return None
        stages = [
            [each.stage.unbound() for each in self.members[result].chain.equations[: link.position + 1]]
            for result, link in sources
        ]
        if stages[0] != stages[1]:
            return None
        # Numbers that are bound in the models tell most pairs apart, before any large formula is put in place.
        bound = zip(*[link.inputs.values() for _, link in sources], strict=True)
        if any(a is not b and a.op == b.op == "const" for a, b in bound):
            return None
        entries = self.entries([Draw.from_uniform(u) for u in self.variables])
        chains = [self.members[result].chain.links(inputs=entries)[: len(stages[0])] for result, _ in sources]
        tests = []
        for one, other in zip(*chains, strict=True):
            for name, a in one.inputs.items():
                b, is_fed = (
                    other.inputs[name],
                    one.position and name == one.equation.takes[0] == other.equation.takes[0],
                )
                if a is b or (is_fed and name not in {*one.equation.bindings, *other.equation.bindings}):
                    continue
                if a.op == b.op == "const" or not set(walk([a, b])).isdisjoint(self.variables):
                    return None
                tests.append(apply("eq", a, b))
        return all_of(tests) if tests else None

    def normal_score(self, t: Node, dof: float) -> Node:
        """The normal score of a value of Student's t, with the degrees of freedom of one of the errors."""
        return normal_score(t, dof, len(self.tables) + self.problem.dofs.index(dof))

    def median_link(self, error: str) -> Link:
        """The stage in which an error arises, at the medians."""
        result, link = self.problem.layout.sources[error]
        return self.members[result].median_links[link.position]

    def _direction(self, error: str) -> Operand:
        """Above 0 if a high value of this error brings failure nearer, and below 0 if a low one does."""
        demands: list[Operand] = []
        effects: list[Operand] = []
        for member in self.members.values():
            problem = member.problem
            demand = (member.above is not None) - (member.below is not None)
            if not demand or error not in problem.errors.values():
                continue
            demands.append(float(demand))
            if problem.errors.get(len(problem.model.stages) - 1) == error:
                effects.append(1.0)
                continue
            draws = [
                Draw.from_score(constant(1)) if name == error else MEDIAN for name in problem.distributions
            ]
            rise = member.outcome(draws).value - member.outcome([MEDIAN] * len(draws)).value
            effects.append(where(rise > 0, 1, where(rise < 0, -1, 0)))
        return dot(demands, effects)


graphs_of.register(JointProblem, JointGraphs)


def joint_graphs(problem: JointProblem) -> JointGraphs:
    graphs = graphs_of(problem)
    assert isinstance(graphs, JointGraphs)
    return graphs


def extreme(kind: str, a: Node, b: Node) -> Node:
    """The lowered "min" or "max", which is NaN if either is."""
    return where(apply("ordered", b, b), apply("at_most" if kind == "min" else "at_least", a, b), b)


def _where_positive(test: Operand, value: Operand) -> Operand:
    if isinstance(test, Node):
        return where(test > 0, value, 0)
    return value if test > 0 else 0.0


def _loadings(matrix: Matrix, weights: list[Operand]) -> list[Operand]:
    """The correlation of each error with their weighted sum."""
    covariances = [dot(row, weights) for row in matrix]
    scale = reciprocal(root(dot(weights, covariances)))
    return [dot([each], [scale]) for each in covariances]
