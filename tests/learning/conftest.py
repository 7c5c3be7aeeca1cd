from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def lab():
    """Ten simulated mixes at four ages."""
    return pd.read_csv(Path(__file__).parents[2] / "examples" / "lab.csv")
