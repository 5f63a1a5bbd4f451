"""How many heap events the collector takes for a second of CPU time, and how many more it could."""

from dataclasses import dataclass

from measure import ROOT, Bench, Command, build_workloads, listening, output

PROCESSES = 4
# The most that one tree's drains use.
THREADS = 16


@dataclass
class Drained:
    events: int
    drains_s: float
    shared_s: float


def build_timed_collector(bench: Bench) -> None:
    packages = ["glib-2.0", "libdw", "libelf", "liblz4", "yajl", "zlib"]
    arch = output(["cc", "-dumpmachine"]).split("-")[0]
    compiler: Command = ["cc", "-O2", "-D_GNU_SOURCE", "-I", ROOT, f"-I{ROOT}/protocol/arch/{arch}"]
    inputs = [
        ROOT / "bench/time_drains.c",
        bench.build / "obj/collector/cli/profd_main.o",
        bench.build / "obj/libcollector.a",
    ]
    flags = output(["pkg-config", "--cflags", "--libs", *packages]).split() + ["-liberty", "-lm"]
    wraps = "-Wl,--wrap=drain_rings,--wrap=crew_run,--wrap=crew_count_cores"
    output([*compiler, *inputs, *flags, wraps, "-o", "timed-profd"])


def drain(bench: Bench, command: Command, cores: int) -> Drained:
    """The collector comes last on the programs' core, so it is as far behind as it can be."""
    pin: Command = ["taskset", "--cpu-list", "0"]
    together: Command = ["sh", "-c", '"$@" & ' * PROCESSES + "wait", "sh", *command]
    options = "--socket=timed.sock", "--cpu=off", "--waits=off"
    collector: Command = ["env", f"CORES={cores}", "./timed-profd", options[0], "--dir=timed"]
    with listening([*pin, "nice", "-n", "10", *collector], "timed.sock") as profd:
        output(pin + bench.profiled(together, *options))
        profd.terminate()
        drains_s, shared_s = map(float, profd.communicate()[0].split())
    totals = bench.report()["totals"]
    return Drained(2 * totals["allocs"] - totals["live-allocs"], drains_s, shared_s)


def draining(bench: Bench) -> None:
    build_timed_collector(bench)
    build_workloads("descent", "branches")
    cases: list[tuple[str, Command, float]] = [
        ("known, few", ["./descent", "10", "500000"], 80),
        ("known, 4,096", ["./churn", "1", "5000000"], 30),
        ("walked", ["./descent", "4000", "500"], 20),
        ("walked, all new", ["./branches", "18"], 2),
        ("cc1plus", bench.workloads["cc1plus"], 10),
    ]
    for name, command, least in cases:
        alone, shared = (
            min(
                (drain(bench, command, cores) for _ in range(min(bench.runs, 2))),
                key=lambda drained: drained.drains_s,
            )
            for cores in (1, 64)
        )
        serial_s = shared.drains_s - shared.shared_s
        ceiling = shared.events / (serial_s + shared.shared_s / THREADS) / 1e6
        rate = alone.events / alone.drains_s / 1e6
        bench.check(f"{name}: events for each second of a core", rate, "M", least)
        print(
            f"    {shared.shared_s / shared.drains_s:.0%} runs in parallel, "
            f"which on {THREADS} threads would give {ceiling:.0f} M a second"
        )


SECTIONS = [draining]
