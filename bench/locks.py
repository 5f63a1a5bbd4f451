"""What the lock hooks add to a lock and unlock, alone and under the heaviest contention."""

from statistics import median

from measure import Bench, Command, build_workloads, output

KINDS = "mutex", "read", "write"
PAIRS = 3_000_000
BEST_BATCH, WHOLE_RUN = range(2)


def pair_ns(bench: Bench, kind: str, threads: int, column: int) -> list[tuple[float, ...]]:
    """The native figures and the profiled ones, taken in turn."""
    native: Command = ["./locking", kind, str(threads), str(PAIRS)]
    rounds = [
        [float(output(command).split()[column]) for command in (native, bench.profiled(native))]
        for _ in range(bench.runs * 2)
    ]
    return list(zip(*rounds))


def lock_overhead(bench: Bench) -> None:
    build_workloads("locking")
    for kind in KINDS:
        for threads, process in enumerate(("without threads", "with threads")):
            native, ours = (min(ns) for ns in pair_ns(bench, kind, threads, BEST_BATCH))
            name = f"free lock, {kind}, {process}: added to {native:.1f} ns"
            bench.check(name, ours - native, "ns", most=5)
    # The least time would be that of a run whose threads happened not to meet.
    for kind in KINDS:
        native, ours = (median(ns) for ns in pair_ns(bench, kind, 4, WHOLE_RUN))
        bench.check(f"4 threads contend, {kind}: over {native:.0f} ns", ours / native, "x", most=2)


SECTIONS = [lock_overhead]
