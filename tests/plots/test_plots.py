"""Each plot draws the result's own numbers, on axes that carry units."""

import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import pozzolan as pz
from pozzolan import plots
from pozzolan.model.shapes import Scale, network_formula

NLR = pz.models.mortar_nlr
MIX = {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": pz.Uniform(15, 25)}
DEMAND = {"minimize": "1/w_c", "choose": {"w_c": (0.35, 0.6)}, "inputs": {"age": 28, "fly_ash": 20}}


@pytest.fixture(scope="module")
def lab():
    generator = np.random.default_rng(0)
    table = {
        "w_c": generator.uniform(0.35, 0.6, 30),
        "age": np.tile([7.0, 28, 90], 10),
        "fly_ash": np.full(30, 20.0),
    }
    return table | {"fc": NLR(table) * generator.normal(1.1, 0.05, 30)}


def labelled(ax, start):
    return next(
        each for each, label in zip(*ax.get_legend_handles_labels(), strict=True) if label.startswith(start)
    )


def area(step):
    values, edges, _ = step.get_data()
    return values @ np.diff(edges)


def test_a_distribution_marks_its_figures_and_shades_its_probability():
    result = pz.propagate(NLR, MIX, below=30)
    (ax,) = result.plot().axes
    assert ax.get_xlabel() == "strength (MPa)"
    assert labelled(ax, "mean").get_xdata()[0] == result.mean
    assert labelled(ax, "5% fractile").get_xdata()[0] == result.quantile(0.05)
    assert_allclose([area(ax.patches[0]), area(ax.patches[-1])], [1, result.probability], atol=1e-3)


def test_a_share_under_one_is_not_labelled_as_certain():
    (ax,) = pz.propagate(NLR, MIX, quantiles=[0.9999]).plot(fractile=0.9999).axes
    assert labelled(ax, "99.99% fractile")


def test_a_row_of_a_batch_can_be_drawn_alone():
    result = pz.propagate(NLR, MIX | {"age": [90, 900, 7]}, outside=np.nan)
    assert_allclose(labelled(result.plot().axes[0], "mean").get_ydata(), result.mean[[2, 0]])
    values, edges, _ = result.plot(row=2).axes[0].patches[0].get_data()
    assert np.average(edges[1:] + edges[:-1], weights=values) / 2 == pytest.approx(result.mean[2], rel=0.01)
    with pytest.raises(pz.InputError, match="age = 900 is outside"):
        result.plot(row=1)
    with pytest.raises(pz.InputError, match="row="):
        plots.distribution(result)


def test_a_constant_result_is_a_spike():
    (ax,) = pz.propagate(pz.Model("2*x"), {"x": 3}).plot().axes
    assert np.count_nonzero(ax.patches[0].get_data().values) == 1


def test_convergence_ends_at_the_result():
    result = pz.propagate(NLR, MIX, 5000, below=30, seed=3)
    ends = [ax.lines[0].get_xydata()[-1] for ax in result.plot(kind="convergence").axes]
    assert_allclose(
        ends, [[5000, x] for x in (result.mean, result.quantile(0.05), result.probability)], rtol=1e-4
    )


def test_bars_are_the_shares_under_their_own_names():
    sobol, shapley = pz.sensitivity(NLR, MIX, 1024), pz.shapley(NLR, MIX, 1024)
    failure = pz.reliability(NLR, MIX, below=25)
    for result, series in [
        (sobol, [sobol.total, sobol.first]),
        (shapley, [shapley.effects]),
        (failure, [failure.importance]),
    ]:
        (ax,) = result.plot().axes
        names = [label.get_text() for label in ax.get_yticklabels()]
        assert names[0] == "model_error"
        assert [bar.get_width() for bar in ax.patches] == [
            shares[name] for shares in series for name in names
        ]


def test_a_curve_shades_where_it_is_doubtful_or_not_valid():
    result = pz.sweep(NLR, {"fly_ash": (0, 100)}, band=True)
    (ax,) = result.plot().axes
    assert ax.get_xlabel() == "fly_ash (% of cement replaced)"
    assert_allclose(ax.lines[0].get_ydata(), result.value)
    spans = [
        (patch.get_x(), patch.get_width()) for patch in (labelled(ax, "not valid"), labelled(ax, "doubtful"))
    ]
    assert spans == [(55.5, 44.5), (0.5, 4)]


def test_contours_shade_the_points_that_are_not_valid():
    result = pz.sweep(NLR, {"w_c": [1.5, 0.5, 0.4], "age": [7, 28]})
    ax, bar = result.plot(kind="contours").axes
    assert (ax.get_xlabel(), ax.get_ylabel(), bar.get_ylabel()) == ("w_c", "age (days)", "strength (MPa)")
    assert ax.collections[-1].get_array().filled(False).tolist() == [[False, False, True]] * 2


def test_a_few_listed_values_give_a_curve_each():
    result = pz.sweep(NLR, {"age": [7, 28], "fly_ash": (10, 70)})
    (ax,) = result.plot().axes
    assert ax.get_xlabel().startswith("fly_ash")
    assert_allclose(labelled(ax, "age = 28 days").get_ydata(), result.value[1])


def test_both_tails_are_shaded():
    result = pz.propagate(NLR, MIX, below=28, above=43)
    (ax,) = result.plot().axes
    assert area(ax.patches[-1]) == pytest.approx(result.probability, abs=2e-3)
    assert labelled(ax, f"{100 * result.probability:.3g}% below 28 MPa or above 43 MPa")


def test_several_results_get_a_panel_each():
    ages = {"early": NLR.with_inputs(age=7), "late": NLR.with_inputs(age=28)}
    mix = {"w_c": MIX["w_c"], "fly_ash": 20}
    best = pz.optimize(
        ages, "1/w_c", {"w_c": (0.3, 0.6)}, {"fly_ash": 20}, at_least={"early": 20, "late": 25}
    )
    for result in (pz.propagate(ages, mix), pz.sensitivity(ages, mix, 256), pz.sweep(ages, "w_c"), best):
        grid = plots.plot(result).axes
        assert [ax.get_title("right") for ax in grid] == ["early", "late"]
    assert labelled(grid[0], "5% fractile").get_xdata()[0] == pytest.approx(20, abs=0.1)


def test_each_rows_probability_is_drawn():
    result = pz.reliability(NLR, MIX | {"age": [7, 28]}, below=18)
    assert_allclose(plots.plot(result).axes[0].lines[0].get_ydata().astype(float), result.probability)


def test_trials_are_numbered_where_they_lie():
    result = pz.suggest(NLR, **DEMAND, at_least=30, count=2)
    places = [text.get_position() for text in result.plot().axes[0].texts]
    assert_allclose(places, np.transpose([result.objective, 100 * result.chance]))


def test_equations_are_drawn_by_size_and_typeset_for_a_notebook(lab):
    inputs = ["w_c", "age"]
    result = pz.train_front("gep", lab, "fc", inputs=inputs, unit="MPa", generations=4, restarts=1)
    (ax,), table = result.plot().axes, result.to_table()
    assert ax.get_ylabel() == "RMSE of fc (MPa)"
    assert_allclose(labelled(ax, "with mixes").get_xydata().T, [table["nodes"], table["held_out_rmse"]])
    assert labelled(ax, "chosen").get_xdata()[0] == result.chosen.report["nodes"]
    assert result._repr_html_().count("<tr>") == len(result) + 1 and "<math" in result._repr_html_()


def test_a_notebook_shows_models_typeset_and_users_text_as_text():
    model = pz.Model("a/x", {"a": 2}, description="<b>bold</b>")
    assert "<mfrac>" in model._repr_html_() and "<b>" not in model._repr_html_()
    assert r"\frac" in model._repr_latex_()
    assert pz.sweep(NLR, {"age": [7, 28]})._repr_html_().count("<tr>") == 3


def test_dropping_inputs_is_drawn_as_a_ranking(lab):
    result = pz.drop_one("m5p", lab, "fc", inputs=["w_c", "age"])
    bars = result.plot().axes[0].patches
    assert sorted(bar.get_width() for bar in bars) == [scores["rmse"] for scores in result.values()]


def test_a_network_is_drawn_with_its_own_weights():
    scales = {"a": Scale(1, 2), "log(b)": Scale(-3, 4)}
    layers = [[[0.5, 1, -2], [0, -0.5, 0.25]], [[-1, 3, -1.5]]]
    inner = pz.Model(network_formula(scales, layers, Scale(30, 10), knee=0.5))
    for model in (inner, inner.then(pz.Model("2*s + 1"))):
        (ax,) = plots.plot(model).axes
        assert [text.get_text() for text in ax.texts] == ["a", "log(b)", "result"]
        first, second = ((np.array(lines.get_linewidths()) - 0.2) / 3.5 for lines in ax.collections[:2])
        assert_allclose([*first, *second], [0.5, 1, 0.25, 0.125, 1, 0.5])
        assert [red > blue for red, _, blue, _ in ax.collections[0].get_colors()] == [
            False,
            True,
            True,
            False,
        ]
    with pytest.raises(pz.InputError, match="not a network"):
        plots.network(pz.Model("3 + 1/(1 + exp(-max(x, -45)))"))


def test_a_front_shows_the_objective_and_each_choice():
    result = pz.front(NLR, **DEMAND, at_least=[22, 26, 30])
    cost, choice = result.plot(objective="cement").axes
    assert (cost.get_ylabel(), cost.get_xlabel()) == ("cement", "strength (MPa), 95% sure")
    assert_allclose(cost.lines[0].get_xydata().T, [result.strength, result.objective])
    assert_allclose(choice.lines[0].get_ydata(), result.choice["w_c"])
    assert labelled(result[1].plot().axes[0], "5% fractile").get_xdata()[0] == pytest.approx(26, abs=0.2)


def test_a_replacement_marks_its_ratio():
    result = pz.replacement_ratio(pz.Model("cement + fly_ash - fly_ash**2/50"), 30)
    assert_allclose(labelled(result.plot().axes[0], "r* = 0.50").get_xydata(), [[0.5, 25.5]])


def test_a_comparison_is_drawn_as_parity_residuals_or_boxes(lab):
    result = pz.compare([NLR, pz.models.mortar_m5p], lab, "fc")
    predicted = result.predicted["mortar_nlr"]
    (ax,) = result.plot(error=0.1).axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("measured fc (MPa)", "predicted fc (MPa)")
    assert_allclose(labelled(ax, "mortar_nlr").get_offsets().T, [lab["fc"], predicted])
    assert_allclose(labelled(ax, "±10%").get_ydata(), 1.1 * labelled(ax, "equal").get_ydata())
    (ax,) = result.plot(kind="residuals").axes
    assert_allclose(labelled(ax, "mortar_nlr").get_offsets().T, [predicted, predicted - lab["fc"]])
    (ax,) = result.plot(kind="boxes").axes
    assert [label.get_text() for label in ax.get_xticklabels()] == ["measured", *result]
    assert_allclose(ax.patches[0].get_path().get_extents().intervaly, np.percentile(lab["fc"], [25, 75]))


def test_histograms_hold_every_row_under_scipys_densities(lab):
    result = pz.describe(lab)
    grid = result.plot(units={"fc": "MPa"}).axes
    assert [sum(bar.get_height() for bar in ax.patches) for ax in grid] == [30] * 4
    assert [len(ax.lines) for ax in grid] == [2, 0, 0, 2] and grid[3].get_xlabel() == "fc (MPa)"
    (shape, scale), rows = result.weibull["fc"], 30 * grid[3].patches[0].get_width()
    laws = stats.weibull_min(shape, scale=scale), stats.gumbel_l(*result.gumbel["fc"])
    for line, law in zip(grid[3].lines, laws, strict=True):
        assert_allclose(line.get_ydata(), rows * law.pdf(line.get_xdata()))


def test_a_correlation_matrix_has_a_dash_for_a_constant_column(lab):
    cells = [text.get_text() for text in plots.correlation(lab).axes[0].texts]
    assert cells[:4] == [
        "1.00",
        cells[4],
        "–",
        f"{np.corrcoef(lab['w_c'], lab['fc'])[0, 1]:.2f}".replace("-", "−"),
    ]


def texts(figure):
    """The boxes of a tree, from the top down."""
    boxes = sorted(
        (text for text in figure.axes[0].texts if text.get_bbox_patch()),
        key=lambda text: text.get_position()[1],
    )
    return [" ".join(text.get_text().split()) for text in boxes]


def test_a_model_tree_has_its_lower_side_on_top():
    tree = texts(plots.plot(pz.models.mortar_m5p))
    assert [text.split(" =")[0] for text in tree] == [
        "LM1",
        "w_c ≤ 0.405",
        "LM2",
        "fly_ash ≤ 2.5",
        "age ≤ 10.5",
        "LM3",
        "LM4",
    ]
    assert tree[0] == "LM1 = 37.42 - 53.972*w_c + 1.942*age + 0.196*fly_ash"
    with pytest.raises(pz.InputError, match="expression_tree"):
        plots.model_tree(NLR)


def test_an_expression_tree_keeps_order_and_stays_small():
    assert texts(plots.plot(pz.Model("a/log(b)"))) == ["a", "/", "ln", "b"]
    doubling = pz.Model("t0 = x\n" + "".join(f"t{i + 1} = t{i}/sin(t{i})\n" for i in range(60)) + "t60")
    assert len(texts(plots.plot(doubling))) <= plots.trees.MOST_BOXES


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_a_plot_is_saved_by_its_extension_with_dollars_as_text(tmp_path, suffix, start):
    plots.save(plots.parity([1, 2], {r"$\oops$": [1, np.nan]}, "$^$"), tmp_path / f"p.{suffix}")
    assert [path.read_bytes()[: len(start)] for path in tmp_path.iterdir()] == [start]


def test_a_plot_draws_on_given_axes_and_changes_no_setting():
    before, figure = dict(matplotlib.rcParams), Figure()
    assert plots.residuals([1, 2], [2, 2], ax=figure.subfigures(1, 2)[0].subplots()) is figure
    assert plots.plot(NLR)._repr_png_().startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: plots.plot([1, 2]), "no plot for a list"),
        (lambda: plots.plot(NLR, kind="pie"), "expression_tree, model_tree"),
        (lambda: plots.save(NLR, "plot.doc"), r"\.png"),
        (lambda: plots.parity([1, 2], [1]), "2"),
        (lambda: plots.parity([np.nan], [1]), "No row"),
        (lambda: pz.propagate(NLR, MIX, 64).plot(fractile=5), "pass 0.05"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, cause):
    with pytest.raises(pz.PozzolanError, match=cause):
        draw()


def test_without_matplotlib_the_error_gives_the_cure():
    code = "import sys; sys.modules['matplotlib'] = None; import pozzolan.report"
    assert (
        "pozzolan[plot]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
