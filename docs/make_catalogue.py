"""Writes catalogue.md from the model files: python docs/make_catalogue.py"""

from pathlib import Path

from scipy.optimize import brentq

import pozzolan as pz

PAGE = """# The catalogue

<!-- Written by make_catalogue.py from the model files. Edit those, and run it again. -->

The published equations, as `pz.models.NAME` in Python and `NAME` on the command line. Each answers only
inside the limits given below. A caution marks a valid answer that is known to be doubtful.

{overview}

The cap is the largest strength measured plus twice the RMSE. The CoV is the RMSE over the mean strength.

## What does not reproduce from the papers

Neither paper's data nor its figures were available, so every RMSE here is the paper's own. Nothing was
tuned to match a printed result.

- **The mortar equations under-predict other laboratories' mortar** by 9 to 17 MPa, two to three times their
  RMSE. Calibrate them to your own tests before you rely on them.
- **The splits of `mortar_m5p` are our reconstruction.** The paper prints them only in a figure. This tree
  agrees best with `mortar_mep` on mixes like the paper's (RMSE 4.4 MPa), and others fit almost as well. If
  you have the figure, set `split_age`, `split_w_c` and `split_fly_ash` with `with_parameters`.
- **`mortar_mep` has a bracket left open** in the paper's term D; it is closed here as in B. It also has a
  pole among ordinary mixes: at 3 days and 20 % ash the bare equation gives {before_pole:.1f} MPa at a w/c
  of 0.4472 and {after_pole:.1f} MPa at 0.4473.
- **The mortar paper's neural network is not here,** for its weights were not published. Its recipe is a
  training preset, and a network from Weka can be [imported](model-files.md).
- **`soil_gep` makes organic soil stronger.** At the data's means it gives {with_organic:.0f} kPa, and
  {without_organic:.0f} kPa without the organic matter; the mean measured is 510 kPa. Over 79 % of the box
  of its ranges it exceeds the largest strength measured, so being in range does not make a mix valid.
- **The largest flexural strength** is 14 MPa in the paper's table and 8.5 MPa in its text. The cap uses 14.
- **The soil paper's replacement study does not follow from its equation.** The table gives the share of
  strength kept as ash replaces cement at a fixed total binder, from the bare equation with the other inputs
  at their means. The last reading is the closest that we found.

{replacement}

The paper also equates 15 % cement and 15 % ash with 21.5 % cement; without organic matter the equation
gives {equivalent:.1f} %.

{models}

## Sources

{sources}
"""
#: By total binder in %: the paper's best ratio r*, and the strength that it says is kept there and at r = 1.
PRINTED = {30: (0.35, 0.91, 0.76), 20: (0.28, 0.88, 0.67), 10: (0.19, 0.84, 0.59)}


def table(header, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def soil(**changes):
    model = pz.models.soil_gep
    return model(
        {name: each.mean for name, each in model.quantities.items()} | changes, outside="extrapolate"
    )


def replacement():
    def kept(binder, ash_share, **changes):
        mixed = soil(cement=binder * (1 - ash_share), fly_ash=binder * ash_share, **changes)
        return mixed / soil(cement=binder, fly_ash=0, **changes)

    rows = []
    for binder, (best, at_best, at_one) in PRINTED.items():
        shares = [
            (at_best, at_one),
            (kept(binder, best), kept(binder, 1)),
            (kept(binder, best / (1 + best), organic=0), kept(binder, 0.5, organic=0)),
        ]
        rows.append([f"{binder} %", f"{best}", *(f"{a:.2f}, {b:.2f}" for a, b in shares)])
    readings = [
        "Printed: kept at r\\*, and at r = 1",
        "With r = FA / (C + FA)",
        "With r = FA / C and no organics",
    ]
    return table(["Binder", "Printed r\\*", *readings], rows)


def overview(sources):
    rows = []
    for name, model in pz.models.items():
        (stage,), unit = model.stages, model.output.unit
        figures = [f"{stage.error.rmse:g} {unit}", f"{stage.error.cov:.3f}", f"{stage.cap:g} {unit}"]
        paper = f"[{sources.index(stage.source) + 1}](#sources)"
        rows.append([f"[`{name}`](#{name})", model.output.description, *figures, paper])
    return table(["Model", "Result", "RMSE", "CoV", "Cap", "Source"], rows)


def section(model):
    (stage,) = model.stages
    inputs = [
        [f"`{each.name}`", each.description, each.unit, "{:g} to {:g}".format(*each.range), f"{each.mean:g}"]
        for each in stage.inputs
    ]
    conditions = [*stage.conditions, *(f"abs({pole.divisor}) >= {pole.margin:g}" for pole in stage.poles)]
    facts = {
        "Parameters": ", ".join(f"`{name}` = {value:.10g}" for name, value in stage.parameters.items()),
        "Valid only if": ", ".join(f"`{condition}`" for condition in conditions),
        **{f"Caution where `{caution.condition}`": caution.message for caution in stage.cautions},
    }
    parts = [
        f"## {stage.name}",
        stage.description,
        f"```text\n{stage.formula}\n```",
        table(["Input", "Meaning", "Unit", "Range", "Mean"], inputs),
        "\n".join(f"- {heading}: {fact}." for heading, fact in facts.items() if fact),
    ]
    return "\n\n".join(parts)


def page():
    sources = list(dict.fromkeys(model.stages[0].source for model in pz.models.values()))
    mixed = soil(cement=15, fly_ash=15, organic=0)
    return PAGE.format(
        overview=overview(sources),
        before_pole=pz.models.mortar_mep(0.4472, 3, 20, outside="extrapolate"),
        after_pole=pz.models.mortar_mep(0.4473, 3, 20, outside="extrapolate"),
        with_organic=soil(),
        without_organic=soil(organic=0),
        replacement=replacement(),
        equivalent=brentq(lambda cement: soil(cement=cement, fly_ash=0, organic=0) - mixed, 15, 30),
        models="\n\n".join(map(section, pz.models.values())),
        sources="\n".join(f"{number}. {source}" for number, source in enumerate(sources, 1)),
    )


if __name__ == "__main__":
    Path(__file__).with_name("catalogue.md").write_text(page(), encoding="utf-8")
