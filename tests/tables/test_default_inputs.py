import numpy as np
import pytest

from pozzolan.tables import Choices, open_table
from pozzolan.tables.default_inputs import default_inputs
from pozzolan.tables.measured import read_for_training

RANDOM = np.random.default_rng(0)
CEMENT, OTHER = RANDOM.uniform(250, 450, 40), RANDOM.uniform(1, 9, 40)
STRENGTH = CEMENT / 10 + OTHER
COUNT, CODES = np.arange(1.0, 41), RANDOM.integers(1, 4, 40).astype(float)


def without(rows):
    return np.where(np.isin(np.arange(40), rows), np.nan, OTHER)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        *(
            (header, CODES)
            for header in ("No.", "S/N", "Mix ID", "Ref", "Batch", "Unnamed: 0", "", "# of specimens")
        ),
        *((header, CODES) for header in ("Lit. source", "Source [ref]", "Job no", "SampleID", "Operator")),
        *((header, OTHER) for header in ("Model output", "GEP", "Eq. 5", "y_hat", "Failure load", "log_fc")),
        ("Probe", COUNT),
        ("Delivery no", RANDOM.permutation(COUNT) * 7),
        ("Year of publication", 2000 + CODES),
        ("Pub.", 2000 + CODES),
        *((header, OTHER) for header in ("Predicted", "UCS_pred", "q05", "prediction_input", "Residual")),
        ("ANN", STRENGTH + RANDOM.normal(0, 1, 40)),
        *(
            (header, OTHER)
            for header in ("Flexural", "Load (kN)", "E (GPa)", "Slump (mm)", "GWP", "Strength_sd")
        ),
        ("Cement (lb/yd3)", CEMENT * 1.69),
        ("Air", without(range(5))),
    ],
)
def test_what_is_no_input_is_left_out_and_named(header, values):
    names, notes = default_inputs({"Cement (kg/m3)": CEMENT, header: values}, STRENGTH)
    assert names == ["Cement (kg/m3)"]
    assert header in str(notes[0])


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("source", CODES),
        ("Supplier code", CODES),
        ("Age", COUNT),
        ("Age (years)", CODES),
        ("Days", COUNT),
        ("x1", COUNT),
        ("n", OTHER),
        ("Lime (%)", COUNT),
        ("Number of cycles", CODES * 25),
        ("Sand", 1950 + CODES * 50),
        ("Sand", 2000 + CODES),
        ("Cement strength (MPa)", 40 + CODES),
        ("Confining pressure (kPa)", CODES * 50),
        ("Air", without(range(4))),
    ],
)
def test_what_may_be_an_input_is_one(header, values):
    assert default_inputs({"cement": CEMENT, header: values}, STRENGTH) == (["cement", header], [])


def test_gaps_count_together():
    columns = {"a": without([0, 1, 2]), "b": without([0, 1, 2]), "c": without([3, 4, 5])}
    assert default_inputs(columns, STRENGTH)[0] == ["a", "b"]


def test_one_strength_can_be_learnt_from_another():
    assert default_inputs({"No": COUNT, "strength": STRENGTH}, STRENGTH**0.5)[0] == ["strength"]


@pytest.mark.parametrize(
    ("file", "rows", "inputs"),
    [
        (
            "boxcrete_data.csv",
            707,
            "material_source binder cement fly_ash slag w_b water mrwr hrwr vma ae fine_aggregate "
            "coarse_aggregates temp time",
        ),
        (
            "nfrac.xlsx",
            519,
            "cement water_binder fine_aggregate coarse_aggregate recycled_course_aggregate scm superplasticizer "
            "natural_fiber length age",
        ),
    ],
)
def test_other_laboratories_files_need_no_options(shared, file, rows, inputs):
    tests = read_for_training(lambda wanted: open_table(shared / "data" / file, wanted), Choices(), [], None)
    assert (len(tests.rows), tests.inputs) == (rows, inputs.split())
