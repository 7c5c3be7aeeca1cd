import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pozzolan as pz

rng = np.random.default_rng(0)
OBSERVED = rng.uniform(10, 60, 50)
PREDICTED = 0.9 * OBSERVED + rng.normal(1, 3, 50)


def by_definition(o, p):
    n, e = len(o), p - o
    rmse, mae, mbe = np.mean(e**2) ** 0.5, np.mean(abs(e)), np.mean(e)
    r2, r = 1 - np.sum(e**2) / np.sum((o - o.mean()) ** 2), np.corrcoef(o, p)[0, 1]
    k, k_prime = np.sum(o * p) / np.sum(o**2), np.sum(o * p) / np.sum(p**2)
    r0_2 = 1 - np.sum((p - k * o) ** 2) / np.sum((p - p.mean()) ** 2)
    r0_2_prime = 1 - np.sum((o - k_prime * p) ** 2) / np.sum((o - o.mean()) ** 2)
    return {
        "r2": r2,
        "r": r,
        "rmse": rmse,
        "mae": mae,
        "mbe": mbe,
        "si": rmse / o.mean(),
        "t": ((n - 1) * mbe**2 / (rmse**2 - mbe**2)) ** 0.5,
        "u95": 1.96 * (np.var(e, ddof=1) + rmse**2) ** 0.5,
        "rho": rmse / o.mean() / (1 + r),
        "obj": (rmse + mae) / (r2 + 1),
        "k": k,
        "k_prime": k_prime,
        "r0_2": r0_2,
        "r0_2_prime": r0_2_prime,
        "m": (r**2 - r0_2) / r**2,
        "n": (r**2 - r0_2_prime) / r**2,
    }


def test_every_metric_follows_its_definition(isa):
    assert dict(pz.metrics(OBSERVED, PREDICTED)) == pytest.approx(
        by_definition(OBSERVED, PREDICTED), rel=1e-9
    )


def test_obj_weighs_each_set_by_its_size():
    parts = [by_definition(OBSERVED[rows], PREDICTED[rows])["obj"] for rows in (slice(35), slice(35, 50))]
    scores = pz.metrics(OBSERVED, PREDICTED, sets=["training"] * 35 + ["testing"] * 15)
    assert scores["obj"] == pytest.approx(0.7 * parts[0] + 0.3 * parts[1])


@pytest.mark.parametrize(("miss", "band"), [(9, "excellent"), (10, "good"), (20, "fair"), (30, "poor")])
def test_si_bands_end_just_below_their_limits(miss, band):
    assert pz.metrics([50, 150], [50 + miss, 150 - miss]).si_band == band


def test_golbraikh_tropsha_verdicts_tell_a_wrong_slope_from_a_wrong_intercept():
    assert pz.metrics(OBSERVED, PREDICTED).verdicts == {"k": True, "m": True, "n": True}
    assert pz.metrics(OBSERVED, 0.7 * OBSERVED).verdicts == {"k": False, "m": True, "n": True}
    assert pz.metrics(OBSERVED, 0.4 * OBSERVED + 23).verdicts == {"k": True, "m": False, "n": False}


def test_what_the_data_leave_undefined_is_nan_and_saves_as_null():
    scores = pz.metrics([0.1, 0.1, 0.1], [0.2, 0.3, 0.4])
    assert np.isnan([scores["r2"], scores["r"], scores["obj"]]).all()
    assert json.loads(json.dumps(scores.to_dict(), allow_nan=False))["r2"] is None
    assert np.isnan(pz.metrics([1, 2, 3], [11, 12, 13])["obj"])


def test_missing_pairs_are_counted():
    with pytest.warns(pz.PozzolanWarning, match="Left out 2 of 4"):
        scores = pz.metrics([1, 2, None, 4], [2, np.nan, 3, 5])
    assert (scores.rows, scores.left_out, scores["rmse"]) == (2, 2, 1)


@pytest.mark.parametrize(
    ("observed", "predicted"),
    [
        ([], []),
        ([1, 2], [1]),
        ([[1, 2], [2, 1]], [1, 2]),
        (["a"], [1]),
        (pd.Series([1, 2], [1, 0]), pd.Series([1, 2])),
    ],
)
def test_values_that_do_not_pair_are_refused(observed, predicted):
    with pytest.raises(pz.PozzolanError):
        pz.metrics(observed, predicted)


def test_the_description_agrees_with_pandas(lab):
    lab.loc[::7, "strength"] = np.nan
    described, frame = pz.describe(lab), lab.drop(columns="mix")
    names = {"sd": "std", "variance": "var", "skewness": "skew", "kurtosis": "kurt"}
    for key in ("count", "min", "max", "mean", "median", *names):
        assert_allclose(described.to_table()[key], frame.agg(names.get(key, key)), rtol=1e-10)
    assert_allclose(described.correlation, frame.corr(), atol=1e-12)
    assert described["strength"]["missing"] == 6 and described["age"]["range"] == 87
    assert described.skipped == ("mix",) and "'mix'" in repr(described)


def test_fitted_distributions_agree_with_scipy(lab):
    described = pz.describe(lab)
    assert_allclose(
        described.weibull["strength"], stats.weibull_min.fit(lab.strength, floc=0)[::2], rtol=1e-4
    )
    assert_allclose(described.gumbel["strength"], stats.gumbel_l.fit(lab.strength), rtol=1e-6)
    assert "fly_ash" not in described.weibull


def test_a_constant_column_has_no_shape():
    described = pz.describe({"age": [0.1] * 5, "x": [1, 2, 3, 4, 6]})
    assert described["age"]["sd"] == 0 and "age" not in described.gumbel
    assert np.isnan([described["age"]["skewness"], described.correlation[0, 1]]).all()


def test_an_array_of_one_column_is_a_column():
    assert pz.metrics(OBSERVED, PREDICTED[:, None]) == pz.metrics(OBSERVED, PREDICTED)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (2**50, 1), (0, 2.0**-400), (0, 2.0**400)])
def test_the_moments_of_a_long_column_keep_their_digits(offset, unit):
    x = np.random.default_rng(0).poisson(3, 25_000)
    figures = pz.describe({"x": offset + unit * x})["x"]
    assert_allclose(
        [figures["sd"] / unit, figures["skewness"], figures["kurtosis"]],
        [x.std(ddof=1), stats.skew(x, bias=False), stats.kurtosis(x, bias=False)],
        rtol=1e-11,
    )


@pytest.mark.parametrize("rows", [1, 2, 33, 500, 20_001])
def test_the_median_and_the_extremes_are_numpys(isa, rows):
    rng = np.random.default_rng(rows)
    table = {
        "even": rng.normal(size=rows),
        "rising": np.arange(rows),
        "ages": np.resize([3, 7, 28, 90], rows),
    }
    table["gaps"] = np.where(np.arange(rows) % 3 == 1, np.nan, table["even"])
    # Each of these misleads a sample that takes every so-manieth row.
    table |= {f"every {step}": np.where(np.arange(rows) % step, table["even"], 9) for step in range(3, 60, 2)}
    described = pz.describe(table).to_table()
    for key, function in {"median": np.nanmedian, "min": np.nanmin, "max": np.nanmax}.items():
        assert_allclose(described[key], list(map(function, table.values())), rtol=1e-15)


def test_a_description_keeps_its_own_copy_of_one_named_column():
    table = {"age": np.array([3.0, np.nan, 28]), "w_c": np.ones(3)}
    described = pz.describe(table, "age")
    table["age"][:] = 0
    assert described.names == ("age",) and described.values["age"].tolist() == [3, 28]
