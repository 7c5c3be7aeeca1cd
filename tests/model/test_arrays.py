import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import pozzolan as pz

NLR = pz.models.mortar_nlr
MIXES = {"fly_ash": [20.0, 0.0, 10.0], "label": ["x", "y", "z"], "age": [28, 7, 90], "w_c": [0.5, 0.35, 0.6]}
STRENGTHS = [NLR(0.5, 28, 20), NLR(0.35, 7, 0), NLR(0.6, 90, 10)]
DTYPES = ["f8", ">f8", "f4", ">f4", "f2", "g", "i1", ">i2", "i4", "i8", "u1", "u8", "?"]
EXACT = pz.Model("a*4 + b*2 - c")


@st.composite
def awkward_arrays(draw, shape):
    """Whole numbers, in any dtype, alignment, order and stride."""
    dtype, step = np.dtype(draw(st.sampled_from(DTYPES))), draw(st.sampled_from([1, 1, -1, 2, -3]))
    size, offset = int(np.prod(shape)) * abs(step), draw(st.sampled_from([0, 0, 1]))
    flat = np.frombuffer(bytearray(size * dtype.itemsize + offset), dtype, offset=offset)
    flat[:] = np.random.default_rng(size).integers(0, 100, size)
    return flat[::step].reshape(shape, order=draw(st.sampled_from("CF")))


@given(st.data(), hnp.mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=21, max_dims=3))
def test_any_dtype_stride_and_broadcast_gives_the_plain_result(isa, data, shapes):
    a, b, c = arrays = [data.draw(awkward_arrays(shape)) for shape in shapes.input_shapes]
    before = [array.copy() for array in arrays]
    result = np.asarray(EXACT(a, b, c))
    assert_array_equal(result, a.astype(float) * 4 + b.astype(float) * 2 - c.astype(float))
    single = any(array.ndim for array in arrays) and all(
        array.dtype.char == "f" for array in arrays if array.ndim
    )
    assert (result.shape, result.dtype) == (shapes.result_shape, np.float32 if single else np.float64)
    assert all(map(np.array_equal, arrays, before))


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2"])
def test_a_large_awkward_array_is_right_on_any_threads_with_no_temporary(dtype):
    table = (np.arange(3_000_000) % 97).astype(dtype).reshape(-1, 3)
    out = np.empty(2 * len(table))[::2]
    EXACT(*table.T, out=out)
    tracemalloc.start()
    EXACT(*table.T, out=out, threads=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(table)
    assert_array_equal(out, table.astype(float) @ [4, 2, -1])


def test_integers_are_never_integer_arithmetic():
    assert pz.Model("x**-2")(np.array([2, 4])).tolist() == [0.25, 0.0625]
    assert pz.Model("x**2")(np.array([70000], np.int32)).tolist() == [4.9e9]


def test_a_fractional_power_of_a_negative_is_undefined():
    with pytest.warns(pz.OutsideWarning, match="1 of 2 rows.*undefined.*x = -27"):
        assert_array_equal(pz.Model("x**(1/3)")([-27, 27]).round(14), [np.nan, 3])
    assert pz.Model("x**3")([-27, 27]).tolist() == [-19683, 19683]


def test_float32_is_computed_in_float64_and_rounded_once():
    w_c = np.linspace(0.24, 1.2, 999, dtype=np.float32)
    assert_array_equal(NLR(w_c, 28, 20), NLR(w_c.astype(float), 28, 20).astype(np.float32), strict=True)


@pytest.mark.parametrize("number", [28, 28.0, np.int8(28), np.float32(28), np.array(28.0), Decimal(28)])
def test_numbers_give_a_float(number):
    result = NLR(0.5, number, fly_ash=20)
    assert type(result) is float
    assert result == STRENGTHS[0]


@pytest.mark.parametrize(
    "kind", [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda mixes: pd.DataFrame(mixes).to_records()]
)
def test_a_table_is_read_by_its_column_names(kind):
    assert list(NLR(kind(MIXES))) == list(NLR.predict(kind(MIXES))) == STRENGTHS
    assert NLR(kind(MIXES), age=28)[1] == NLR(0.35, 28, 0)


def test_a_series_keeps_its_index_and_misaligned_ones_are_refused():
    frame = pd.DataFrame(MIXES, index=[7, 8, 9])
    assert NLR(frame).to_dict() == dict(zip([7, 8, 9], STRENGTHS, strict=True))
    assert frame.apply(NLR, axis=1).tolist() == STRENGTHS
    with pytest.raises(pz.PozzolanError, match="different indexes"):
        NLR(frame.w_c, frame.age[::-1], 0)


def test_missing_values_give_nan_silently():
    ages = [
        [28, None],
        pd.Series([28, None], dtype="Int64"),
        pl.Series([28, None]),
        pa.array([28, None]),
        [28, np.nan],
    ]
    for age in ages:
        assert_array_equal(NLR(0.5, age, 20), [STRENGTHS[0], np.nan])
    assert np.isnan(NLR(0.5, np.nan, 20, outside=0))


def test_a_masked_array_keeps_its_mask_and_masked_rows_do_not_warn():
    result = NLR(0.5, np.ma.array([28, -999], mask=[False, True]), [[20], [20]])
    assert result.tolist() == [[STRENGTHS[0], None]] * 2


@pytest.mark.parametrize("size", [5, 100_003])
@pytest.mark.parametrize("view", [slice(1, None), slice(None, -1), slice(None, 0, -1)])
def test_out_may_be_an_input_or_overlap_one(size, view):
    memory = np.arange(size + 1.0)
    x, out = memory[1:], memory[view]
    expected = np.where(x < 3, -1, x * x + x)
    assert pz.Model("x*x + x", ranges={"x": (3, None)})(x, out=out, outside=-1) is out
    assert_array_equal(out, expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_long_result_may_start_anywhere_in_a_cache_line(dtype):
    model, size = pz.Model("x*x + x", ranges={"x": (3, None)}), 70_001
    x = (np.arange(size) % 100).astype(dtype)
    for start in range(16):
        memory = np.full(size + 16, 7, dtype)
        model(x, out=memory[start : start + size], outside=-1)
        assert_array_equal(memory, np.r_[[7] * start, np.where(x < 3, -1, x * x + x), [7] * (16 - start)])
        with pytest.warns(pz.OutsideWarning, match="2,101 of 70,001 rows"):
            model(x, out=memory[start : start + size])


def test_a_refused_call_leaves_out_untouched():
    w_c = np.array([0.5, 45.0])
    with pytest.raises(pz.OutsideError):
        NLR(w_c, 28, 20, out=w_c, outside="raise")
    assert w_c.tolist() == [0.5, 45.0]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: NLR(wc=0.5, age=28, fly_ash=0), "Did you mean 'w_c'"),
        (lambda: NLR(0.5, 28), "Missing input: fly_ash"),
        (lambda: NLR({"w_c": 0.5, "Age": 28, "fly_ash": 0}), "Did you mean 'Age'"),
        (lambda: NLR(0.5, 28, 0, 1), "takes 3 inputs"),
        (lambda: NLR(0.5, 28, w_c=0.5), "given twice"),
        (lambda: NLR(np.ones(2), np.ones(3), 0), r"w_c \(2,\), age \(3,\)"),
        (lambda: NLR("0.5", 28, 0), "'w_c' must be real numbers, not text"),
        (lambda: NLR(pd.Series(["0.5"]), 28, 0), "'w_c' must be real numbers"),
        (lambda: NLR(0.5, np.array([28j]), 0), "complex"),
        (lambda: NLR(0.5, np.array([28], "m8[D]"), 0), "timedelta"),
        (lambda: NLR(0.5, None, 0), "None"),
        (lambda: NLR(0.5, 10**400, 0), "at most 1.8e308"),
        (lambda: NLR(0.5, [[1], [1, 2]], 0), "rows of one length"),
        (lambda: NLR(pz.Normal(0.5, 0.1), 28, 0), "pz.propagate"),
        (lambda: NLR(np.ones(2), 28, 0, out=np.broadcast_to(0.0, 2)), "read-only"),
        (lambda: NLR(np.ones(2), 28, 0, out=np.ones(3)), "of the inputs' shape"),
        (lambda: NLR(np.ones(2), 28, 0, out=np.ones(2, int)), "array of floats"),
        (lambda: NLR(0.5, 28, 0, threads=0), "threads= must be"),
        (lambda: NLR(0.5, 28, 0, outside="extrapolation"), "Did you mean 'extrapolate'"),
        (lambda: NLR.predict(np.ones((3, 2))), r"shape \(n, 3\)"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, words):
    with pytest.raises(pz.PozzolanError, match=words):
        call()


def test_a_dask_collection_goes_through_lazily():
    import dask.array as da
    import dask.dataframe as dd

    computed = []
    age = da.from_array(np.array(MIXES["age"]), chunks=2).map_blocks(
        lambda x: computed.append(x) or x, meta=np.zeros(0, int)
    )
    lazy = NLR(MIXES["w_c"], age, np.array(MIXES["fly_ash"]))
    assert not computed
    assert lazy.compute().tolist() == STRENGTHS
    frame = dd.from_pandas(pd.DataFrame(MIXES), npartitions=2)
    assert NLR(frame).compute().tolist() == STRENGTHS
    assert NLR(frame, age=28).compute()[0] == STRENGTHS[0]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_table_of_one_column_is_not_broadcast_across_the_others(frame):
    table = frame(MIXES)
    with pytest.raises(pz.InputError, match="'w_c' is a table of one column"):
        NLR(table[["w_c"]], table["age"], 20)
    assert_array_equal(pz.Model("2*x").predict(pd.DataFrame([[1], [2]])), [2, 4])


def test_a_lazy_frame_is_to_be_collected():
    with pytest.raises(pz.InputError, match="collect"):
        NLR(pl.LazyFrame(MIXES))


def test_a_masked_row_is_outside_the_margins():
    assert (NLR.margins(0.5, np.ma.array([28, 28], mask=[0, 1]), 20).min(axis=1) < 0).tolist() == [
        False,
        True,
    ]
