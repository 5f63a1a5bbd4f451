"""Every reading command on each of the odd captures of tests/shapes."""

import resource
import subprocess

from measure import TIMEOUT_S, Bench, Command, output

ENTRIES = "100000"
FORMATS = "folded pprof firefox chrome speedscope callgrind massif dot svg html".split()
READERS = [
    "report in",
    "report --json --top-down --bottom-up in",
    "report --coverage --stalls --callers=main --callees=main in",
    "annotate in main",
    "diff in twin",
    "diff --json plain in",
    "merge -o out in twin",
    "baseline -o out in",
    "symbolize -o out in",
    *(f"export --format={name} -o out in" for name in FORMATS),
]


def cpu_seconds(command: Command) -> float:
    """A refusal will do, but no crash."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    quiet = subprocess.DEVNULL
    done = subprocess.run(command, stdout=quiet, stderr=quiet, timeout=TIMEOUT_S)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return used if done.returncode in (0, 2) else float("inf")


def shapes(bench: Bench) -> None:
    writer = bench.build / "tests" / "shapes"
    output([writer, "recursion", "1", "plain"])
    for shape in output([writer]).split():
        for name in "in", "twin":
            output([writer, shape, ENTRIES, name])
        took, line = max((cpu_seconds([bench.prof, *line.split()]), line) for line in READERS)
        bench.check(f"{shape}, slowest: {line[:24]}", took, "s", most=4)


ON_REQUEST = [shapes]
