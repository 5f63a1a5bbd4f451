"""Every export of two large captures: its time, and its memory beside that of `prof report`."""

from pathlib import Path

from measure import Bench, Command, build_workloads, output, peak_memory

FORMATS = "folded pprof firefox chrome speedscope callgrind massif dot svg".split()
LARGE_RUNS: dict[str, Command] = {
    "1M nodes": ["./branches", "19"],
    "1M zones": ["./requests", "4", "1000000"],
}


def measure_formats(bench: Bench, name: str, formats: list[str]) -> None:
    output(bench.profiled(LARGE_RUNS[name]))
    report_memory = peak_memory([bench.prof, "report", "run.prof"])
    exported = Path("exported")
    for kind in formats:
        export: Command = [bench.prof, "export", "--format", kind, "-o", exported, "run.prof"]
        memory = peak_memory(export) / report_memory
        label = f"{name}: {kind}, {exported.stat().st_size / 1e6:.2f} MB"
        bench.check(label, bench.best(export)[0], "s", most=3)
        bench.check(f"{name}: {kind}, memory against the report", memory, "x", most=2)
    exported.unlink()


def build_large_runs() -> None:
    build_workloads("branches", "requests")


def exports(bench: Bench) -> None:
    build_large_runs()
    for name in LARGE_RUNS:
        measure_formats(bench, name, FORMATS)


SECTIONS = [exports]
