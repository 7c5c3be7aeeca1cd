"""What `import pozzolan` adds to numpy's import."""

import subprocess
import sys
from functools import partial


def test_import(race):
    def python(code):
        return partial(subprocess.run, [sys.executable, "-c", code], check=True)

    ours = python("import pozzolan as pz; pz.models.mortar_nlr(0.5, 28, 20)")
    race(
        "start-up",
        "import and one call",
        ours,
        {"numpy and 50 ms": python("import numpy, time; time.sleep(0.05)")},
        target=1,
    )
