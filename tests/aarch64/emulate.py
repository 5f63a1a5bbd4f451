"""Runs end-to-end tests on an emulated aarch64 machine, with Debian's kernel and no network."""

import argparse
import compileall
import os
import shlex
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEFAULT_WORDS = "test_hosts*under_prof_run test_cpu_stacks test_leaks test_waits test_locks".split()
UNUSED = "*.a ./usr/include ./usr/share/doc ./usr/share/locale ./usr/share/man ./usr/lib/gcc"
VERDICT = "the machine's verdict:"
INIT = """#!/bin/sh
export PATH=/usr/bin:/bin:/usr/sbin:/sbin PROF_TEST_EMULATED=1 {environment}
busybox mount -t proc proc /proc
busybox mount -t sysfs sysfs /sys
busybox mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm && busybox mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
chmod 1777 /tmp
busybox ip link set lo up
cd {root}/tests/e2e && python3 -B -m unittest discover --verbose {patterns}
echo "{verdict} $?"
busybox poweroff -f
"""


def build_programs(folder):
    """The machine has no compiler. It skips the tests of a program that cannot be built here."""
    os.environ["PATH"] = f"{folder}/bin:{os.environ['PATH']}"
    sys.path.insert(0, str(ROOT / "tests" / "e2e"))
    from program import COMPILERS, HERE, Program

    def build(source):
        try:
            Program(source)
        except (AssertionError, unittest.SkipTest) as problem:
            lines = str(problem).splitlines()
            cause = next((line for line in lines if "error" in line), lines[-1])
            print(f"not built, so its tests will skip: {source.name}: {cause}")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(build, (path for path in HERE.glob("*/*") if path.suffix in COMPILERS)))


def pack(archive, base, *find_arguments):
    """The kernel unpacks archives that follow each other."""
    names = subprocess.check_output(["find", *find_arguments, "-print0"], cwd=base)
    cpio = ["cpio", "--quiet", "--null", "--create", "--format=newc", "--owner=0:0"]
    subprocess.run(cpio, cwd=base, input=names, stdout=archive, check=True)


def make_archive(folder, init):
    root = folder / "root"
    for name in "proc", "sys", "dev", "tmp":
        (root / name).mkdir(exist_ok=True)
    (root / "init").write_text(init)
    (root / "init").chmod(0o755)
    (root / "etc" / "passwd").write_text("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    compileall.compile_dir(root / "usr" / "lib" / "python3.11", quiet=2)
    ours = [ROOT / "tests", ROOT / "bench", ROOT / "protocol", folder / "programs"]
    ours += [folder / "build" / name for name in ("bin", "lib", "include", "tests")]
    parents = sorted({parent for path in ours for parent in path.parents})
    with open(folder / "initramfs", "wb") as archive:
        pruned = [word for name in UNUSED.split() for word in ("-path", name, "-prune", "-o")]
        pack(archive, root, ".", *pruned)
        pack(archive, "/", *parents, "-maxdepth", "0")
        pack(archive, "/", *ours)


def boot(folder):
    # The architected algorithm for signing pointers is far slower to emulate.
    machine = "-machine virt -cpu max,pauth-impdef=on -smp 2 -m 4G -nic none -no-reboot"
    # Its clock counts instructions, so the load on this machine changes no result.
    machine += " -icount shift=0,sleep=off"
    command = ["qemu-system-aarch64", *machine.split(), "-nographic", "-monitor", "none"]
    command += ["-kernel", folder / "kernel" / "image", "-initrd", folder / "initramfs"]
    command += ["-append", "console=ttyAMA0 quiet panic=-1"]
    status = 1
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
        for line in (line.decode(errors="replace").rstrip() for line in qemu.stdout):
            print(line, flush=True)
            if line.startswith(VERDICT):
                status = int(line.split()[-1])
    return status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what unpack.sh has filled")
    parser.add_argument("words", nargs="*", help="text in the names of the tests to run")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    settings = {"PROF_BUILD": f"{folder}/build", "PROF_TEST_PROGRAMS": f"{folder}/programs"}

    os.environ.update(settings)
    build_programs(folder)
    init = INIT.format(
        environment=shlex.join(f"{name}={value}" for name, value in settings.items()),
        patterns=shlex.join(f"-k*{word}*" for word in arguments.words or DEFAULT_WORDS),
        root=shlex.quote(str(ROOT)),
        verdict=VERDICT,
    )
    make_archive(folder, init)
    return boot(folder)


if __name__ == "__main__":
    sys.exit(main())
