"""The heap profile beside `heaptrack --raw`, its cheapest form: it leaves symbols for later."""

import statistics
from pathlib import Path

from measure import NOISE, Bench, Command, build_workloads, output, seconds, status_bytes

HEAPTRACK: Command = ["heaptrack", "--raw", "-o", "peer"]


def compare_with_heaptrack(
    bench: Bench, workloads: dict[str, Command]
) -> tuple[list[float], list[float]]:
    """The advantages of the heap profile alone, and of all defaults."""
    advantages, default_advantages = [], []
    print("workload             native  heap only  heaptrack  advantage  all defaults  advantage")
    for name, command in workloads.items():
        native, ours, peer, default = bench.best(
            command,
            bench.profiled(command, "--cpu=off", "--waits=off"),
            HEAPTRACK + command,
            bench.profiled(command),
        )
        advantages.append((peer - native) / max(ours - native, NOISE * native))
        default_advantages.append((peer - native) / max(default - native, NOISE * native))
        print(
            f"{name:18}{native:8.2f}s{ours / native:10.2f}x{peer / native:10.2f}x"
            f"{advantages[-1]:10.1f}x{default / native:13.2f}x{default_advantages[-1]:10.1f}x"
        )
    return advantages, default_advantages


def overhead(bench: Bench) -> None:
    advantages, default_advantages = compare_with_heaptrack(bench, bench.workloads)
    bench.check("time heaptrack adds over ours, median", statistics.median(advantages), "x", 24)
    bench.check("time heaptrack adds over ours, worst", min(advantages), "x", 10)
    bench.check("the median with all defaults", statistics.median(default_advantages), "x", 12)


def start(bench: Bench) -> None:
    true: Command = ["/bin/true"]
    ours, peer = bench.best(bench.profiled(true), HEAPTRACK + true, repeat=10)
    bench.check(f"`true`: heaptrack's time over our {ours * 1e3:.1f} ms", peer / ours, "x", 2)
    for shell in "sh", "bash":
        loop: Command = [shell, "-c", "for i in $(seq 1000); do /bin/true; done"]
        native, ours = bench.best(loop, bench.profiled(loop))
        bench.check(f"added to each fork and exec of {shell}", ours - native, "ms", most=1)


def capture(bench: Bench) -> None:
    churn = bench.workloads["churn"]
    seconds(bench.profiled(churn))
    seconds(HEAPTRACK + churn)
    ours, peer = Path("run.prof").stat().st_size, next(Path().glob("peer*")).stat().st_size
    bench.check(f"churn: heaptrack's file over our {ours / 1e6:.1f} MB", peer / ours, "x", 20)
    seconds(bench.profiled(bench.workloads["cc1plus"]))
    bench.check("prof report of cc1plus", bench.best([bench.prof, "report"])[0], "s", most=0.2)


def collector_bytes(bench: Bench, command: Command) -> int:
    with bench.daemon("scale") as profd:
        output(bench.profiled(command, "--socket=scale.sock"))
        return status_bytes(profd.pid, "VmHWM")


def scale(bench: Bench) -> None:
    build_workloads("branches", "crowd")
    blocks = 20_000_000
    for size in 16, 144:
        held = collector_bytes(bench, ["./hold", str(blocks), str(size)])
        bench.check(f"collector, for each of 20M live {size} B blocks", held / blocks, "B", most=48)
    for name, command, count in (
        ("allocations", ["./churn", "1", "{}"], 5_000_000),
        ("live blocks", ["./hold", "{}", "16"], 2_000_000),
        ("processes", ["sh", "-c", "for i in $(seq {}); do /bin/true; done"], 300),
        ("threads", ["./crowd", "{}"], 1000),
    ):
        small, large = bench.best(
            *(bench.profiled([word.format(n) for word in command]) for n in (count, 10 * count))
        )
        bench.check(f"time for ten times the {name}", large / small, "x", most=12)
    small, large = bench.best(*(bench.profiled(["./branches", levels]) for levels in ("15", "19")))
    bench.check("time for 16 times the stacks", large / small, "x", most=19)


SECTIONS = [overhead, start, capture, scale]
