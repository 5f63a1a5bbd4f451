"""Runs the fuzzers one at a time. Each keeps its corpus, and any input that it fails on."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from exporting import medley
from harness import BUILD, ROOT

FOLDER = BUILD / "fuzz"
# No input of this size may take longer, or more memory.
LIMITS = "-max_len=65536", "-timeout=10", "-malloc_limit_mb=64", "-rss_limit_mb=2048"
START_UP_S = 600
# GLib's own allocator would hide errors and leaks from the sanitizers.
ENVIRONMENT = os.environ | {"G_SLICE": "always-malloc", "UBSAN_OPTIONS": "print_stacktrace=1"}


def real_captures() -> list[Path]:
    recorded = medley(), medley("--heap=sampled", "--cpu=timer")
    return [*(capture.path for capture in recorded), *ROOT.glob("tests/captures/*.prof")]


def fuzz(target: str, seconds: int) -> bool:
    fuzzer = [str(FOLDER / "fuzzer"), f"--target={target}"]
    corpus = FOLDER / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    captures = real_captures() if target == "capture" else []
    subprocess.run([*fuzzer, f"--seeds={corpus}", *captures], env=ENVIRONMENT, check=True)
    options = *LIMITS, f"-max_total_time={seconds}", f"-artifact_prefix={FOLDER / target}-"
    done = subprocess.run(
        ["nice", "timeout", str(seconds + START_UP_S), *fuzzer, *options, corpus],
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        errors="replace",
    )
    lines = done.stderr.splitlines()
    last = max((i for i, line in enumerate(lines) if " cov: " in line), default=0)
    print(f"{target}:", "\n".join(lines[last:]) if done.returncode else lines[last])
    if done.returncode:
        print(f"{target}: FAILED; `{' '.join(fuzzer)} FILE` runs that input again")
    return not done.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--only", default="", help="text in the names of the fuzzers to run")
    arguments = parser.parse_args()
    names = subprocess.check_output([FOLDER / "fuzzer"], text=True).split()
    if not (chosen := [name for name in names if arguments.only in name]):
        parser.error(f"none of {', '.join(names)} has '{arguments.only}' in its name")
    return 0 if all([fuzz(name, arguments.seconds) for name in chosen]) else 1


if __name__ == "__main__":
    sys.exit(main())
