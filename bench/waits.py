"""What recording waits costs a program that does little else."""

import os

from measure import Bench, Command, build_workloads


def waits(bench: Bench) -> None:
    build_workloads("pingpong")
    cpus = os.sched_getaffinity(0)
    # Left to itself, the scheduler picks one of these at random, and they differ tenfold.
    for place, other in ("one CPU", min(cpus)), ("two CPUs", max(cpus)):
        command: Command = ["./pingpong", str(min(cpus)), str(other)]
        sources = "off", "timer", "auto"
        runs = [bench.profiled(command, f"--cpu={source}") for source in sources]
        native, *times = bench.best(command, *runs)
        for source, time in zip(sources, times):
            added = (time / native - 1) * 100
            bench.check(f"pipe ping-pong on {place}, --cpu={source}", added, "%", most=15)


SECTIONS = [waits]
