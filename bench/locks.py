"""What the lock hooks add to a lock and unlock, alone and under the heaviest contention."""

from statistics import median

from measure import WORKLOADS, Bench, Command, output

KINDS = "mutex", "read", "write"
PAIRS = 3_000_000


def pair_ns(bench: Bench, kind: str, threads: int) -> tuple[list[float], list[float]]:
    """Native and profiled, in turn."""
    command: Command = ["./locking", kind, str(threads), str(PAIRS)]
    rounds = [
        (float(output(command)), float(output(bench.profiled(command))))
        for _ in range(bench.runs * 2)
    ]
    return [native for native, _ in rounds], [ours for _, ours in rounds]


def lock_overhead(bench: Bench) -> None:
    output(["cc", "-O2", "-g", "-pthread", WORKLOADS / "locking.c", "-o", "locking"])
    for kind in KINDS:
        for threads, process in enumerate(("one thread", "several threads")):
            native, ours = map(min, pair_ns(bench, kind, threads))
            name = f"{kind}, {process}: added to {native:.1f} ns"
            bench.check(name, ours - native, "ns", most=5)
    # The least time would be that of a run whose threads happened to take turns on one core.
    for kind in KINDS:
        native, ours = map(median, pair_ns(bench, kind, 4))
        bench.check(f"{kind}, 4 threads contend: over {native:.0f} ns", ours / native, "x", most=2)


SECTIONS = [lock_overhead]
