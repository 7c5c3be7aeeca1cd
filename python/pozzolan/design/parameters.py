"""A model's parameters, where a problem names them among its quantities."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from ..errors import InputError
from ..model import DerivedInputs, Model, chain_of


def named_parameters(
    models: Sequence[Model],
    varied: Collection[str],
    given: Mapping[str, object],
    in_terms: Iterable[str] = (),
) -> set[str]:
    """Return the names that stand for a parameter: those that no input of a model follows from, and no term uses.

    `in_terms` is read only if a name is that of a parameter.
    """
    names = {
        name for model in models for name in chain_of(model).parameters if name in varied or name in given
    }
    if not names:
        return names
    derived = DerivedInputs.of({**dict.fromkeys(varied), **given})
    names -= derived.sources(name for model in models for name in model.inputs)
    own = derived.sources(in_terms)
    for name in sorted(names.intersection(own, varied)):
        raise InputError(
            "chosen_parameter",
            "{name!r} is chosen, and may be either a quantity of your own or the model's parameter of that name.",
            "Choose it under another name. If it is the parameter, also give {name!r} that name as its formula.",
            name=name,
        )
    return names - own
