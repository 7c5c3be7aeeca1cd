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
    A number in a peer's place is a limit, in seconds.
    """

    def run(suite, case, ours, peers, target=None, mean_target=None, rounds=ROUNDS):
        us, them = Contender(ours), {name: Contender(peer) for name, peer in peers.items() if callable(peer)}
        seconds = defaultdict(list)

        def time_peers():
            for name, peer in them.items():
                # A peer that is far behind another needs no second round.
                if name not in seconds or seconds[name][0] < 3 * min(each[0] for each in seconds.values()):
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
        _results[suite, mean_target].append((case, ratio, our_time, times, target))

    return run


def verdict(ratio, target):
    return "" if target is None else f" (target {target:.3g}: {'met' if ratio >= target else 'MISSED'})"


def pytest_terminal_summary(terminalreporter):
    for (suite, mean_target), cases in _results.items():
        terminalreporter.section(suite)
        for case, ratio, ours, peers, target in cases:
            field = ", ".join(f"{name} {duration_text(peers[name])}" for name in sorted(peers, key=peers.get))
            terminalreporter.line(
                f"{case:<40}{duration_text(ours):>9} {ratio:7.2f}×{verdict(ratio, target):<22} {field}"
            )
        mean = geometric_mean(ratio for _, ratio, *_ in cases)
        terminalreporter.line(f"{'geometric mean':<49} {mean:7.2f}×{verdict(mean, mean_target)}")
