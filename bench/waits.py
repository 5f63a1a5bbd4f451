"""What recording waits costs a program that does little else."""

import os

from measure import WORKLOADS, Bench, Command, output


def waits(bench: Bench) -> None:
    output(["cc", "-O2", "-pthread", WORKLOADS / "pingpong.c", "-o", "pingpong"])
    # Left to itself, the scheduler picks one of these at random, and they differ tenfold.
    one_cpu: Command = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    commands: dict[str, Command] = {
        "on one CPU": [*one_cpu, "./pingpong"],
        "on any CPU": ["./pingpong"],
    }
    for name, command in commands.items():
        native, alone, default = bench.best(
            command, bench.profiled(command, "--cpu=off"), bench.profiled(command)
        )
        bench.check(
            f"pipe ping-pong {name}, with --cpu=off", (alone / native - 1) * 100, "%", most=15
        )
        bench.check(
            f"pipe ping-pong {name}, with all defaults", (default / native - 1) * 100, "%", most=15
        )


SECTIONS = [waits]
