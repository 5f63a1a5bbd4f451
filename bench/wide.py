"""Programs of other shapes than the usual six, a slower peer, and every reading command."""

from heap import HEAPTRACK, compare_with_heaptrack
from measure import WORKLOADS, Bench, Command, build_workloads, output


def wide(bench: Bench) -> None:
    build_workloads("descent", "fibers", "handoff")
    output(["c++", "-O2", "-g", WORKLOADS / "containers.cc", "-o", "containers"])
    output(["rustc", "-O", "-g", WORKLOADS / "tally.rs"])
    advantages, _ = compare_with_heaptrack(
        bench,
        {
            "C++ containers": ["./containers"],
            "Rust": ["./tally"],
            "100 frames deep": ["./descent", "100", "20000"],
            "2,000 frames deep": ["./descent", "2000", "500"],
            "1,000 fibers": ["./fibers", "1000", "200000"],
            "freed by another": ["./handoff", "4000000"],
            "64 threads": ["./churn", "64", "4000000"],
        },
    )
    bench.check("time heaptrack adds over ours, worst", min(advantages), "x", 5)
    pin: Command = ["taskset", "--cpu-list", "0"]
    for name in "churn", "python":
        command = bench.workloads[name]
        native, ours, peer = bench.best(
            pin + command,
            pin + bench.profiled(command, "--cpu=off", "--waits=off"),
            pin + HEAPTRACK + command,
        )
        label = f"the same for {name} on one core ({ours / native:.2f}x, {peer / native:.2f}x)"
        bench.check(label, (peer - native) / (ours - native), "x", 5)


def valgrind(bench: Bench) -> None:
    dhat: Command = ["valgrind", "--tool=dhat", "--dhat-out-file=dhat.json"]
    for name in "python", "sqlite":
        command = bench.workloads[name]
        native, ours, peer = bench.best(command, bench.profiled(command), dhat + command)
        label = f"{name}: DHAT's {peer / native:.0f}x over our {ours / native:.2f}x"
        bench.check(label, peer / ours, "x", 10)


def commands(bench: Bench) -> None:
    readers: list[Command] = [
        ["report", "run.prof"],
        ["report", "--json", "run.prof"],
        ["report", "--top-down", "--bottom-up", "run.prof"],
        ["annotate", "--metric=allocs", "run.prof", "main"],
        ["diff", "run.prof", "other.prof"],
        ["merge", "-o", "merged.prof", "run.prof", "other.prof"],
        ["baseline", "-o", "prof.baseline", "run.prof"],
        ["check", "--baseline", "prof.baseline", "run.prof"],
        ["export", "-o", "run.pb.gz", "run.prof"],
        ["export", "-o", "run.html", "run.prof"],
    ]
    build_workloads("branches")
    for levels, size, most_s in ("8", "500 nodes", 0.1), ("19", "1M nodes", 3.0):
        for name in "run.prof", "other.prof":
            output(bench.profiled(["./branches", levels], "-o", name))
        for reader in readers:
            label = " ".join(str(word) for word in reader if not str(word).endswith(".prof"))
            bench.check(f"{size}: {label}", bench.best([bench.prof, *reader])[0], "s", most=most_s)


SECTIONS = [wide, valgrind, commands]
