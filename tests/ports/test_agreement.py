"""This platform against another. POZZOLAN_FIGURES names the file that figures.py printed there."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ports.figures import FIGURES

pytestmark = pytest.mark.skipif(
    "POZZOLAN_FIGURES" not in os.environ, reason="needs another platform's figures"
)


@pytest.mark.parametrize("name", FIGURES)
def test_results_agree_to_rounding(name, isa):
    expected = json.loads(Path(os.environ["POZZOLAN_FIGURES"]).read_text(encoding="utf-8"))[name]
    assert np.isfinite(expected).any()
    assert_allclose(np.ravel(FIGURES[name]()), expected, rtol=1e-9, atol=1e-12)
