"""Each program in hosts/ behaves as it does alone, and its capture holds the figures it states."""

import functools
import json
import operator
import re
import resource
import tempfile

from harness import LIBRARY, SOFT_LIMITS, EndToEnd, ending, preloaded_endings, run
from program import COMPILERS, HERE, build

SKIP_STATUS = 77
STDIN = "".join(f"line {number}\n" for number in range(1000))
COMPARISONS = {"==": operator.eq, ">=": operator.ge, "<=": operator.le}


def has_flag(host, flag):
    return flag in host.directives["flags"]


def run_host(host, wrapper):
    limits = dict(SOFT_LIMITS)
    if has_flag(host, "reserves-terabytes"):
        del limits[resource.RLIMIT_DATA]
    with tempfile.TemporaryDirectory(prefix="prof-host-") as folder:
        return run([*wrapper, *host.command], STDIN, cwd=folder, env=host.env, soft_limits=limits)


@functools.cache
def run_alone(host):
    return run_host(host, [])


def split_expectation(line):
    subject, comparison, value = re.fullmatch(r"(.+?) (==|>=|<=) (.+)", line).groups()
    return subject, COMPARISONS[comparison], json.loads(value)


def look_up(value, path):
    if inner := re.fullmatch(r"len\((.+)\)", path):
        return len(look_up(value, inner[1]))
    for key in path.split("."):
        value = value[int(key)] if isinstance(value, list) else value[key]
    return value


class HostChecks(EndToEnd):
    def assert_unharmed(self, host, wrapper):
        alone = run_alone(host)
        if alone.status == SKIP_STATUS:
            self.skipTest(alone.stdout.splitlines()[-1])
        self.assertEqual(alone.stdout.splitlines()[-1:], ["ok"], f"it fails by itself: {alone}")
        outcome = run_host(host, wrapper)
        self.assert_ended(outcome, alone.status, alone.stdout)
        # Only the loader can object to a library that the user preloads into such a program.
        if wrapper is self.profiled or not has_flag(host, "ignores-preload"):
            self.assertEqual(outcome.stderr, alone.stderr)
        return alone.status

    def assert_figures(self, host, endings):
        report = self.capture.json()
        loses_events = "lost-events" in host.directives["expect-gap"]
        self.assertEqual(report["complete"], not loses_events, report["coverage"])
        # An agent that has withdrawn does not tell how its program ended.
        self.assertIn(report["exit"], endings + [None] * ("confined" in self.capture.gaps()))
        gaps = set(self.capture.gaps()) - set(host.directives["allow-gap"])
        self.assertEqual(gaps, set(host.directives["expect-gap"]))
        wrong = []
        for directive, measure in (
            ("expect", lambda subject: self.capture.figure(*subject.split(" ", 1))),
            ("expect-json", lambda subject: look_up(report, subject)),
        ):
            for line in host.directives[directive]:
                subject, holds, expected = split_expectation(line)
                if not holds(found := measure(subject), expected):
                    wrong.append(f"{line}, but found {found!r}")
        self.assertFalse(wrong, "\n".join(wrong))

    def check_host(self, host):
        self.assert_figures(host, [ending(self.assert_unharmed(host, self.profiled))])


class Hosts(HostChecks):
    def check_under_prof_run(self, source):
        self.check_host(build(source))

    def check_with_the_timer(self, source):
        self.profiled.insert(1, "--cpu=timer")
        self.check_under_prof_run(source)

    def check_when_preloaded(self, source):
        host = build(source)
        libraries = ":".join(filter(None, [str(LIBRARY), host.env.get("LD_PRELOAD")]))
        status = self.assert_unharmed(host, self.preloading(libraries))
        if has_flag(host, "ignores-preload"):
            self.assertEqual(self.files(), [])
        else:
            unknown = [None] * has_flag(host, "ends-unseen")
            self.assert_figures(host, preloaded_endings(status) + unknown)


def add_test(name, check, source):
    setattr(Hosts, name, lambda self: check(self, source))


for path in sorted((HERE / "hosts").iterdir()):
    if path.suffix in COMPILERS:
        add_test(f"test_{path.stem}_under_prof_run", Hosts.check_under_prof_run, path)
        add_test(f"test_{path.stem}_with_the_timer", Hosts.check_with_the_timer, path)
        add_test(f"test_{path.stem}_when_preloaded", Hosts.check_when_preloaded, path)
