"""Other projects' tests and runtimes give the same results under prof-run as alone."""

import re
import resource
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from measure import TIMEOUT_S, WORKLOADS, Bench, Command

Results = dict[str, str]

MODES = ["--cpu=perf", "--cpu=timer", "--leaks=on"]
# A result that the program also gives in one of so many more runs alone is not prof's doing.
RETRIES_ALONE = 3
RUNTIMES = WORKLOADS / "runtimes"

# None of these needs a network, or changes the machine when root runs it.
PYTHON_MODULES = """os posix subprocess threading signal fork1 ctypes mmap resource faulthandler
    thread threadsignals wait3 wait4 popen pty fcntl""".split()
PYTHON_GAPS = {
    "ctypes": ("static",),  # ldconfig
    "subprocess": ("silent", "outlived"),  # children that it kills at once, or leaves running
}
# The operations that each does.
STRESSORS = {
    "malloc": "20000 --malloc-max 1000 --malloc-pthreads 2",
    "fork": "300",
    "vfork": "300",
    "pthread": "500 --pthread-max 32",
    "context": "200",
    "longjmp": "200",
    "dynlib": "50",
    "signal": "5000",
    "signest": "2000",
    "sigabrt": "100",
    "sigchld": "200",
    "sigfpe": "5000",
    "sigpending": "5000",
    "sigpipe": "500",
    "sigq": "5000",
    "sigrt": "2000",
    "sigsegv": "5000",
    "sigsuspend": "2000",
    "sigtrap": "5000",
}
# These restrict their own system calls, or forbid themselves the cycle counter.
STRESS_GAPS = {
    "fork": ("no-timer",),
    "vfork": ("no-timer", "unannounced"),
    "sigsegv": ("no-timer", "confined"),
}


def read_lines(text: str) -> Results:
    return {f"line {number}": line for number, line in enumerate(text.splitlines(), 1)}


def read_junit(_: str) -> Results:
    path = Path("junit.xml")
    if not path.exists():
        return {}
    cases = ElementTree.parse(path).iter("testcase")
    path.unlink()
    verdicts = {"skipped", "failure", "error"}
    return {
        case.attrib["name"]: " ".join(sorted(verdicts & {part.tag for part in case})) or "passed"
        for case in cases
    }


def read_stress(text: str) -> Results:
    """Its verdicts, without the pids and times."""
    lines = re.findall(r"^stress-ng: (?:fail|error|warn).*|\w*successful run", text, re.MULTILINE)
    return read_lines(re.sub(r"\d+", "N", "\n".join(lines)))


@dataclass
class Suite:
    name: str
    command: Command
    read: Callable[[str], Results] = read_lines
    # What the program does that prof is known not to see.
    gaps: tuple[str, ...] = ()

    def run(self, command: Command) -> Results:
        # Through a file, since a pipe would stay open for as long as any descendant runs.
        with open("output.txt", "w+", errors="replace") as log:
            status = subprocess.call(
                ["timeout", "--kill-after=5", str(TIMEOUT_S), "env", "--default-signal", *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            log.seek(0)
            return self.read(log.read()) | {"status": str(status)}


def capture_faults(bench: Bench, suite: Suite, mode: str, status: str) -> list[str]:
    report = bench.report()
    coverage = report["coverage"]
    gaps = {gap["kind"] for gap in coverage["gaps"]} - set(suite.gaps)
    faults = {
        f"is incomplete: {coverage['incomplete_reason']}": not report["complete"],
        f"has lost {coverage['lost_events']} events": coverage["lost_events"],
        f"has the gaps {sorted(gaps)}": gaps,
        f"ends with {report['exit']}": str((report["exit"] or {}).get("code")) != status,
        "has no allocations": not report["totals"]["allocs"],
        "has no CPU time": not report["totals"]["cpu"],
        f"is sampled by {coverage['cpu_source']}": mode.startswith("--cpu=")
        and mode != f"--cpu={coverage['cpu_source']}",
        "has no scan for leaks": mode == "--leaks=on" and not report["leaks"],
    }
    return [f"the capture {fault}" for fault, is_so in faults.items() if is_so]


def differences(results: Results, alone: list[Results]) -> list[str]:
    return [
        f"{name} is {results.get(name)!r}, but {alone[0].get(name)!r} alone"
        for name in sorted(results.keys() | alone[0].keys())
        if all(results.get(name) != other.get(name) for other in alone)
    ]


def compare(bench: Bench, suites: list[Suite]) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    for suite in suites:
        alone = [suite.run(suite.command)]
        faults = [] if len(alone[0]) > 1 else [f"it gives no results alone: {alone[0]}"]
        for mode in MODES:
            results = suite.run(bench.profiled(suite.command, mode))
            found = capture_faults(bench, suite, mode, results["status"])
            while differences(results, alone) and len(alone) <= RETRIES_ALONE:
                alone.append(suite.run(suite.command))
            faults += [f"{mode}: {fault}" for fault in found + differences(results, alone)]
        title = f"{suite.name}: {len(alone[0]) - 1} results, status {alone[0]['status']}"
        bench.check(title, len(faults), "wrong")
        for fault in faults:
            print(f"    {fault}")


def python_suite(module: str) -> Suite:
    command: Command = ["/usr/bin/python3", "-m", "test", "--junit-xml", Path.cwd() / "junit.xml"]
    return Suite(
        f"test_{module}", [*command, f"test_{module}"], read_junit, PYTHON_GAPS.get(module, ())
    )


def stress_suite(name: str, operations: str) -> Suite:
    options = f"--verify --no-oom-adjust --timeout 120 --{name} 2 --{name}-ops {operations}"
    command: Command = ["stress-ng", *options.split()]
    return Suite(f"stress-ng --{name}", command, read_stress, STRESS_GAPS.get(name, ()))


def suites_python(bench: Bench) -> None:
    compare(bench, [python_suite(module) for module in PYTHON_MODULES])


def suites_stress(bench: Bench) -> None:
    compare(bench, [stress_suite(name, operations) for name, operations in STRESSORS.items()])


def suites_runtimes(bench: Bench) -> None:
    shutil.copytree(RUNTIMES, ".", dirs_exist_ok=True)
    # Go's tools and programs handle both of the timer's signals, and start children directly.
    go_gaps = ("no-timer", "unannounced", "static")
    compilers = {
        "javac": ("javac Busy.java", "Busy*.class", ()),
        "go build": ("rm -f busy-go && go build -o busy-go busy.go", "busy-go", go_gaps),
        "rustc": ("rustc -O --edition 2021 -o busy-rust busy.rs", "busy-rust", ("own-malloc",)),
    }
    suites = [
        Suite(name, ["sh", "-c", f"{command} && cksum {products}"], gaps=gaps)
        for name, (command, products, gaps) in compilers.items()
    ]
    suites += [
        Suite("node", ["node", "busy.cjs"]),
        Suite("java", ["java", "-Xmx256m", "Busy"]),
        Suite("go", ["./busy-go"], gaps=go_gaps[:2]),
        Suite("rust", ["./busy-rust"]),
    ]
    compare(bench, suites)


ON_REQUEST = [suites_python, suites_stress, suites_runtimes]
