"""What a zone of prof.h costs a program, the capture and the report."""

from pathlib import Path

from measure import Bench, Command, build_workloads, output

ZONES = 10_000_000
WHOLE_RUN = 1


def zones(mode: str) -> Command:
    return ["./zones", mode, str(ZONES)]


def round_ns(bench: Bench, *commands: Command) -> list[float]:
    """The least of each over a whole run, so that waits for the collector count."""
    rounds = [
        [float(output(command).split()[WHOLE_RUN]) for command in commands]
        for _ in range(bench.runs)
    ]
    return [min(times) for times in zip(*rounds)]


def zone_costs(bench: Bench) -> None:
    build_workloads("zones")
    inactive, clocks, active = round_ns(
        bench, zones("flat"), zones("clock"), bench.profiled(zones("flat"))
    )
    bench.check("inactive zone", inactive, "ns", most=1)
    bench.check(
        f"active zone: added to two clock reads of {clocks / 2:.1f} ns",
        active - clocks,
        "ns",
        most=10,
    )
    output(bench.profiled(zones("nested")))
    report: Command = [bench.prof, "report", "run.prof"]
    recorded = sum(zone["count"] for zone in bench.report()["zones"])
    bench.check("zones recorded", recorded / 1e6, "M", least=ZONES / 1e6)
    bench.check("their capture", Path("run.prof").stat().st_size / 1e6, "MB", most=60)
    bench.check("their report", bench.best(report)[0], "s", most=2)


SECTIONS = [zone_costs]
