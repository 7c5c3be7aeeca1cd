import ctypes
import gc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.integrate import quad

import pozzolan as pz
from reference.equations import MODELS

NLR = pz.models.mortar_nlr


@pytest.mark.parametrize("name", MODELS)
def test_a_gradient_is_the_slope_of_the_reference(isa, name):
    model, equation = pz.models[name], MODELS[name][0]
    row = np.array([quantity.mean for quantity in model.quantities.values()])
    slopes = [
        (equation(*row + step) - equation(*row - step)) / (2 * step.sum()) for step in np.diag(row * 1e-6)
    ]
    assert list(model.gradient(*row).values()) == pytest.approx(slopes, rel=1e-6)
    by_parameter = model.gradient(*row, wrt="parameters")
    for parameter, value in model.parameters.items():
        up, down = (model.with_parameters(**{parameter: value * (1 + side * 1e-6)})(*row) for side in (1, -1))
        assert by_parameter[parameter] == pytest.approx((up - down) / (2e-6 * value), rel=1e-5, abs=1e-7)


def test_with_no_ash_only_the_slope_in_ash_is_infinite():
    value, slopes = NLR.value_and_gradient(0.5, 28, 0)
    assert slopes == pytest.approx(
        {"w_c": -0.759 * value / 0.5, "age": 0.235 * value / 28, "fly_ash": np.inf}
    )
    assert list(NLR.gradient(0.5, 28, 0, wrt="parameters").values())[3:] == [0, 0, 0, 0]
    assert pz.Model("sqrt(a*b)").gradient(0, 2) == {"a": np.inf, "b": 0}


def test_slopes_outside_validity_follow_the_value():
    with pytest.warns(pz.OutsideWarning):
        assert np.isnan(NLR.gradient([0.5, 45], 28, 20)["age"]).tolist() == [False, True]
    assert NLR.value_and_gradient(45, 28, 20, outside=-1) == (-1, {"w_c": 0, "age": 0, "fly_ash": 0})


@pytest.mark.parametrize(("text", "integral"), [("3*x*x*y", 16), ("y*exp(x)", 2 * (np.e**2 - 1))])
def test_the_low_level_callable_outlives_its_model_and_integrates(isa, text, integral):
    callable = pz.Model(text, inputs=["x", "y"]).low_level_callable()
    gc.collect()
    assert quad(callable, 0, 2, args=(2,))[0] == pytest.approx(integral)


@pytest.mark.parametrize("name", ["mortar_nlr", "mortar_mep"])
def test_the_low_level_callable_works_from_ctypes_and_numba(name):
    import numba

    model, row = pz.models[name], np.array([0.5, 28, 20])
    callable = model.low_level_callable()
    function, data, pointer = (
        callable.function,
        callable.user_data,
        row.ctypes.data_as(ctypes.POINTER(ctypes.c_double)),
    )
    assert function(3, pointer, data) == model(*row)
    assert np.isnan([function(2, pointer, data), function(3, pointer, None)]).all()
    assert numba.njit(lambda x, address: function(3, x.ctypes, address))(row, data.value) == model(*row)


def test_the_low_level_callable_checks_validity_unless_told_not_to():
    mep, row = pz.models.mortar_mep, (0.447, 3, 20)  # the pole is at age = 15 w_c²

    def result(kernel):
        return kernel.function(3, (ctypes.c_double * 3)(*row), kernel.user_data)

    assert np.isnan(result(mep.low_level_callable()))
    assert result(mep.low_level_callable(outside=0)) == 0
    assert result(mep.low_level_callable(outside="extrapolate")) == mep(*row, outside="extrapolate")
    with pytest.raises(pz.InputError, match="cannot raise"):
        mep.low_level_callable(outside="raise")


@pytest.mark.parametrize("name", ["mortar_nlr", "mortar_mep", "mortar_m5p"])
def test_slopes_and_margins_of_numbers_have_the_bits_of_a_row_among_many(isa, name):
    model = pz.models[name]
    for row in ([0.5, 28, 20], [np.float64(0.45), 7.5, 3], [0.5, 10**6, 20], [0.5, np.nan, 20]):
        columns = [np.full(3, float(each)) for each in row]
        with warnings.catch_warnings(record=True, action="always") as warned:
            value, slopes = model.value_and_gradient(*row)
        assert len(warned) == (row[1] == 10**6)
        with warnings.catch_warnings(action="ignore"):
            values, all_slopes = model.value_and_gradient(*columns)
        assert list(slopes) == list(all_slopes)
        assert_array_equal([value, *slopes.values()], np.array([values, *all_slopes.values()])[:, 0])
        assert_array_equal(model.margins(*row), model.margins(*columns)[0], strict=True)
    assert model.margins(0.5, [7, 28], 20).shape[0] == len(model.gradient(0.5, [7, 28], 20)["age"]) == 2
