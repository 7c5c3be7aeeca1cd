import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pozzolan import Model, _core
from pozzolan.model import program_of

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A run started in the background ignores Ctrl-C, which some tests send to themselves and their children.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _as_in_a_long_program():
    """A busy tape then becomes native code at once, whichever tests ran before."""
    program_of(Model("x + 1"), True).body.warm(1e9)


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party data and fixtures beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs ../shared")
    return folder


@pytest.fixture(params=_core.available_isas())
def isa(request):
    """Run the test on each instruction set that the machine has."""
    before = _core.active_isa()
    _core.use_isa(request.param)
    yield request.param
    _core.use_isa(before)


@pytest.fixture
def python():
    """Run code in a new interpreter, and return what it printed."""

    def run(code, check=True, **environment):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        environment = os.environ | {"PYTHONIOENCODING": "utf-8"} | environment
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment, timeout=300)
        assert done.returncode == 0 or not check, done.stderr
        return (done.stdout if check else done.stderr).strip()

    return run
