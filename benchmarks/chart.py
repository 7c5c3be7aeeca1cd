"""Draw the headline ratios from a run saved with --benchmark-json: `python benchmarks/chart.py RUN.json OUT.png`."""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from pozzolan.bench import HEADLINE_MODELS

SUITES = {
    "30,000 rows": "30,000 rows,",
    "10⁷ rows": "10,000,000 rows,",
    "2²² draws": "one case, 2²² draws",
    "Rows × 1,024 draws": "10⁵ rows × 1,024 draws",
}

runs = json.loads(Path(sys.argv[1]).read_text())["benchmarks"]
figure = Figure(figsize=(7.5, 3.2), layout="constrained")
axes = figure.subplots()
for place, name in enumerate(HEADLINE_MODELS):
    own = [run for run in runs if run["extra_info"].get("case") == name]
    ratios = [
        min(run["extra_info"]["ratio"] for run in own if run["group"].startswith(suite))
        for suite in SUITES.values()
    ]
    bars = axes.bar([k + 0.27 * (place - 1) for k in range(len(SUITES))], ratios, 0.25, label=name)
    axes.bar_label(bars, fmt="%.1f×", fontsize=9, padding=1, bbox={"color": "white", "pad": 0})
axes.axhline(1, color="black", linewidth=0.8)
axes.set_xticks(range(len(SUITES)), SUITES)
axes.set_ylabel("Speed over the best peer, C included")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="upper right")
figure.savefig(sys.argv[2], dpi=110)
