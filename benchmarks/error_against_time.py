"""Draw the true error of Monte Carlo against its time: `python benchmarks/error_against_time.py OUT.png`.

The case is `mortar_nlr` with 3% scatter on each input, and model error. The true figures come from quadrature.
"""

import sys
from functools import partial
from statistics import median
from time import perf_counter, sleep

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from scipy import optimize, special

import pozzolan as pz
from pozzolan.bench.cases import with_normal_inputs
from pozzolan.bench.sampling_peers import Case, seeded_peers
from pozzolan.bench.timing import duration_text

CASE, SEEDS = Case.of(pz.models.mortar_nlr), 20
DRAWS = [4**k for k in range(5, 12)]
TOLERANCES = [None, 1e-4, 1e-5]
STYLES = {
    "Pozzolan, default and with rtol": {"color": "#b5402a", "marker": "*", "markersize": 11},
    "Pozzolan, plain (n)": {"color": "#1f5f8b", "marker": "o"},
    "C": {"color": "#333333", "marker": "s"},
    "numba": {"color": "#808080", "marker": "^"},
    "numpy": {"color": "#b3b3b3", "marker": "v"},
}


def true_figures():
    """The 5% fractile and the probability, by Gauss and Hermite's rule over the inputs."""
    scores, weights = np.polynomial.hermite_e.hermegauss(12)
    inputs = np.meshgrid(*[mean + sd * scores for mean, sd in zip(CASE.means, CASE.sds, strict=True)])
    masses = np.prod(np.meshgrid(*[weights / weights.sum()] * len(inputs)), axis=0)
    strengths, sigma = CASE.model(*inputs), np.sqrt(np.log1p(CASE.cov**2))

    def below(strength):
        return np.sum(masses * special.ndtr(np.log(strength / strengths) / sigma + sigma / 2))

    return optimize.brentq(lambda strength: below(strength) - 0.05, 1, 100), below(CASE.below)


def ours(draws, seed, rtol=None):
    result = with_normal_inputs(CASE, draws, seed, rtol)
    return result.quantile(0.05), result.probability


def of_peer(peer, draws, seed):
    *_, fractile, _, _, probability = peer(draws, seed)
    return fractile, probability


def measured(run, truth):
    """The median time of a run, and the root mean square of each figure's relative error, over the seeds."""
    sleep(0.02)  # until the last contender's threads stop spinning
    for seed in range(3):
        run(seed)
    times, found = [], []
    for seed in range(SEEDS):
        start = perf_counter()
        found.append(run(seed))
        times.append(perf_counter() - start)
    return median(times), *np.sqrt(np.mean((np.array(found) / truth - 1) ** 2, axis=0))


def main(path):
    default, plain, *_ = STYLES
    runs = {
        default: [partial(ours, None, rtol=rtol) for rtol in TOLERANCES],
        plain: [partial(ours, draws) for draws in DRAWS],
    }
    for name, peer in seeded_peers(CASE).items():
        runs[name] = [partial(of_peer, peer, draws) for draws in (DRAWS if name == "C" else DRAWS[:-1])]
    truth = true_figures()
    figure = Figure(figsize=(8.5, 3.9), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for name in filter(runs.__contains__, STYLES):
        times, *errors = np.transpose([measured(run, truth) for run in runs[name]])
        for axes, own in zip(panels, errors, strict=True):
            axes.loglog(times, own, label=name, **{"markersize": 4} | STYLES[name])
        for point in zip(times, *errors, strict=True):
            print(f"{name:<32}{duration_text(point[0]):>9}{point[1]:10.1e}{point[2]:10.1e}")
    for axes, title in zip(panels, ("The 5% fractile", f"A probability of {truth[1]:.2f}"), strict=True):
        axes.set(title=title, xlabel="Time of one call")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: duration_text(seconds)))
        axes.grid(color="#e8e8e8")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("True relative error")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main(sys.argv[1])
