"""Races against peers. `pytest benchmarks` ends by printing our ratio to the best peer in each case."""

from collections import defaultdict
from statistics import geometric_mean, median

import pytest

from pozzolan.bench.timing import Contender, duration_text

ROUNDS = 5
_results = defaultdict(list)


@pytest.fixture
def race(benchmark):
    """Time `ours` and `peers` in turn, round by round, so that a drift in the machine's speed hits all alike.

    `target` is the least ratio wanted of this case, and `mean_target` that of its suite's geometric mean.
    A number in a peer's place is a limit, in seconds. Each peer in `apart` is reported in a suite of its own, with
    the mean target that is given for it.
    """

    def run(suite, case, ours, peers, target=None, mean_target=None, rounds=ROUNDS, apart=None):
        apart = {name: each for name, each in (apart or {}).items() if name in peers}
        us, them = Contender(ours), {name: Contender(peer) for name, peer in peers.items() if callable(peer)}
        seconds = defaultdict(list)

        def time_peers():
            for name, peer in them.items():
                # A peer that is twice found far behind another needs no more rounds. Once may be a stall.
                rivals = [min(each) for other, each in seconds.items() if other == name or other not in apart]
                if len(seconds.get(name, ())) < 2 or min(seconds[name]) < 3 * min(rivals):
                    taken = peer.time()
                    seconds[name].append(taken)
            us.warm_up()

        benchmark.group = suite
        benchmark.pedantic(us.batch, setup=time_peers, rounds=rounds)
        our_time = benchmark.stats.stats.median / us.calls
        times = {name: median(each) for name, each in seconds.items()}
        times |= {name: limit for name, limit in peers.items() if not callable(limit)}
        ratio = min(times.values()) / our_time
        benchmark.extra_info.update(case=case, ratio=ratio, calls=us.calls, ours=our_time, peers=times)
        others = {name: each for name, each in times.items() if name not in apart}
        _results[suite, mean_target].append((case, our_time, others, target))
        for name, own_target in apart.items():
            _results[f"{suite}, against {name}", own_target].append(
                (case, our_time, {name: times[name]}, None)
            )

    return run


def verdict(ratio, target):
    return "" if target is None else f" (target {target:.3g}: {'met' if ratio >= target else 'MISSED'})"


def pytest_terminal_summary(terminalreporter):
    for (suite, mean_target), cases in _results.items():
        terminalreporter.section(suite)
        ratios = [min(peers.values()) / ours for _, ours, peers, _ in cases]
        for (case, ours, peers, target), ratio in zip(cases, ratios, strict=True):
            field = ", ".join(f"{name} {duration_text(peers[name])}" for name in sorted(peers, key=peers.get))
            terminalreporter.line(
                f"{case:<40}{duration_text(ours):>9} {ratio:7.2f}×{verdict(ratio, target):<22} {field}"
            )
        mean = geometric_mean(ratios)
        terminalreporter.line(f"{'geometric mean':<49} {mean:7.2f}×{verdict(mean, mean_target)}")
