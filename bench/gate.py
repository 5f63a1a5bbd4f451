"""The gate: how fast it checks, whether it flakes, and whether it works under real runners."""


import shlex
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measure import Bench, Command, output

PROJECT = Path(__file__).resolve().parent.parent / "tests" / "e2e" / "programs" / "kv"
TESTS = 1000
UNCHANGED_RUNS = 50


def shell(script: str) -> Command:
    return ["sh", "-c", script]


def status_of(command: Command) -> int:
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode


def record_suite(bench: Bench, name: str, count: int, case: str, is_apart: bool = False) -> None:
    """Runs `count` tests with different names, into the capture or the folder `name`."""
    recorder = f"{shlex.quote(str(bench.build / 'bin' / 'prof-run'))} -q --leaks=on --cpu=off"
    each = f"{recorder} -o {name}/%p.prof" if is_apart else ""
    loop = f"for i in $(seq {count}); do PROF_LABEL=test-$i {each} ./kv_test {case}; done"
    whole = f"mkdir {name} &&" if is_apart else f"{recorder} -o {name}"
    output(shell(f"{whole} sh -c {shlex.quote(loop)}"))


def gate_speed(bench: Bench) -> None:
    output(["cc", "-O2", "-g", "-pthread", *PROJECT.glob("*.c"), "-o", "kv_test"])
    record_suite(bench, "suite.prof", TESTS, "put")
    record_suite(bench, "worse.prof", TESTS, "overwrite")
    record_suite(bench, "apart", TESTS, "put", is_apart=True)
    record_suite(bench, "large.prof", 10 * TESTS, "put")
    for name in "suite", "large":
        output([bench.prof, "baseline", "-o", f"{name}.baseline", f"{name}.prof"])
    check: Command = [bench.prof, "check", "--junit", "out.xml", "-b"]
    failing: Command = [*shell('"$@"; [ $? = 1 ]'), "sh", *check, "suite.baseline", "worse.prof"]
    together, worse, apart, large = bench.best(
        [*check, "suite.baseline", "suite.prof"],
        failing,
        [*check, "suite.baseline", "apart"],
        [*check, "large.baseline", "large.prof"],
    )
    bench.check("checking 1,000 tests in one capture", together, "s", most=1)
    bench.check("the same when all of them fail", worse, "s", most=1)
    bench.check("the same in 1,000 captures", apart, "s", most=1)
    bench.check("time for ten times the tests", large / together, "x", most=12)


def gate_steadiness(bench: Bench) -> None:
    output(["cmake", "-S", PROJECT, "-B", "steady", "-DCMAKE_BUILD_TYPE=RelWithDebInfo"])
    output(["cmake", "--build", "steady"])
    run = bench.profiled(["ctest", "--test-dir", "steady", "-j4"], "--leaks=on")
    output(run)
    output([bench.prof, "baseline", "-o", "steady.baseline", "run.prof"])
    failures = 0
    for _ in range(UNCHANGED_RUNS):
        output(run)
        check: Command = [bench.prof, "check", "--require-all", "-b", "steady.baseline", "run.prof"]
        failures += status_of(check) != 0
    bench.check(f"failures in {UNCHANGED_RUNS} unchanged runs of ctest -j4", failures, "")


@dataclass
class Runner:
    files: dict[str, str]
    set_up: str
    build: str
    test: str
    hooked: Callable[[list[str]], str]  # the tests, each behind the given words
    # A file, and text in it with what replaces it. The first line of that allocates.
    regression: tuple[str, str, str] = (
        "kv.c",
        "(*link)->value = xdup(value);",
        "char *volatile copy = xdup(key); free(copy);\n(*link)->value = xdup(value);",
    )


MESON = """project('kv', 'c')
program = executable('kv_test', 'kv_test.c', 'kv.c', dependencies: dependency('threads'))
foreach name : ['put', 'get', 'threads']
  test(name, program, args: name)
endforeach
"""
AUTOCONF = """AC_INIT([kv], [1])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
"""
AUTOMAKE = """check_PROGRAMS = kv_test
kv_test_SOURCES = kv_test.c kv.c
kv_test_LDADD = -lpthread
TESTS = kv_test
"""
CRATE = """pub fn count(text: &str) -> usize {
    text.split(' ').count()
}
#[test]
fn counts() {
    (0..100).for_each(|_| assert_eq!(count("a b"), 2));
}
#[test]
fn counts_one() {
    assert_eq!(count("a"), 1);
}
"""
RUNNERS = {
    "ctest": Runner(
        {},
        "cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo",
        "cmake --build build",
        "ctest --test-dir build -j4",
        lambda words: "cmake -DCMAKE_TEST_LAUNCHER={0} -DCMAKE_CROSSCOMPILING_EMULATOR={0} build"
        " && ctest --test-dir build -j4".format(shlex.quote(";".join(words))),
    ),
    "make check": Runner(
        {"configure.ac": AUTOCONF, "Makefile.am": AUTOMAKE},
        "autoreconf -i && ./configure",
        "make kv_test",
        "make check",
        lambda words: f"make check LOG_COMPILER={shlex.quote(shlex.join(words))}",
    ),
    "meson test": Runner(
        {"meson.build": MESON},
        "meson setup build",
        "meson compile -C build",
        "meson test -C build",
        lambda words: f"meson test -C build --wrapper {shlex.quote(shlex.join(words))}",
    ),
    "cargo test": Runner(
        {"Cargo.toml": '[package]\nname = "kv"\nversion = "0.1.0"\n', "src/lib.rs": CRATE},
        ":",
        "cargo test --offline --no-run",
        "cargo test --offline",
        lambda words: "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="
        f"{shlex.quote(' '.join(words))} cargo test --offline",
        ("src/lib.rs", "text.split(' ').count()", "text.to_owned().split(' ').count()"),
    ),
}


def count_wrong_verdicts(bench: Bench, runner: Runner, folder: Path) -> int:
    """Runs it whole and through its hook, unchanged and with a regression."""
    recorder = [str(bench.build / "bin" / "prof-run"), "-q", "--leaks=on", "-o"]
    prof = shlex.quote(str(bench.prof))
    whole = f"{shlex.join(recorder)} run.prof -- {runner.test}"
    hook = runner.hooked([*recorder, f"{folder}/apart/%p.prof", "--"])
    apart = f"rm -rf apart && mkdir apart && {hook}"

    def run(script: str) -> str:
        return output(shell(f"cd {shlex.quote(str(folder))} && {script}"))

    def verdicts() -> list[str]:
        # ctest's hook lasts until it is taken out again.
        unhook = (
            "if [ -f build/CMakeCache.txt ]; then cmake '-U*_LAUNCHER' '-U*_EMULATOR' build; fi"
        )
        run(f"{runner.build} && {whole} && {apart} && {unhook}")
        return [run(f"{prof} check -b base {name}; echo $?") for name in ("run.prof", "apart")]

    shutil.copytree(PROJECT, folder)
    for name, text in runner.files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    run(f"{runner.set_up} && {runner.build} && {whole} && {prof} baseline -o base run.prof")
    wrong = [text for text in verdicts() if not text.endswith("\n0\n") or "New:" in text]
    name, old, new = runner.regression
    source = (folder / name).read_text()
    (folder / name).write_text(source.replace(old, new))
    line = source[: source.index(old)].count("\n") + 1
    wrong += [
        text for text in verdicts() if not text.endswith("\n1\n") or f"{name}:{line}: " not in text
    ]
    print(*wrong, sep="", end="")
    return len(wrong)


def gate_runners(bench: Bench) -> None:
    for name, runner in RUNNERS.items():
        wrong = count_wrong_verdicts(bench, runner, Path.cwd() / name.split()[0])
        bench.check(f"wrong verdicts under {name} and its hook", wrong, "")


SECTIONS = [gate_speed, gate_steadiness, gate_runners]
