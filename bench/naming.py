"""Naming addresses beside llvm-symbolizer, in Ceph's common library as Debian builds it."""

import os
import random
import re
from pathlib import Path

from measure import ROOT, Bench, Command, output

ADDRESSES = 100_000
# The answers for all of them would take 300 MB.
COMPARED = 10_000


def build_driver(bench: Bench) -> None:
    flags = output(["pkg-config", "--cflags", "--libs", "glib-2.0", "libdw", "libelf"]).split()
    inputs = [ROOT / "bench" / "name_addresses.c", bench.build / "obj" / "libcollector.a"]
    output(["cc", "-O2", "-D_GNU_SOURCE", "-I", ROOT, *inputs, *flags, "-liberty", "-o", "namer"])


def write_addresses(library: Path) -> None:
    sections = map(str.split, output(["objdump", "-h", library]).splitlines())
    size, start = next((int(s[2], 16), int(s[3], 16)) for s in sections if ".text" in s)
    lines = [f"{start + offset:#x}\n" for offset in random.Random(1).sample(range(size), ADDRESSES)]
    Path("all").write_text("".join(lines))
    Path("some").write_text("".join(lines[:COMPARED]))


def reading(path: str, command: Command) -> Command:
    return ["sh", "-c", f'exec "$@" <{path}', "sh", *command]


def source_lines(command: Command) -> list[list[str]]:
    """For each address, the file and line of every call that leads to it."""
    answers = output(reading("some", command)).strip().split("\n\n")
    return [
        [
            os.path.basename(re.sub(r"(:\d+):\d+$", r"\1", line))
            for line in answer.splitlines()[1::2]
        ]
        for answer in answers
    ]


def naming(bench: Bench) -> None:
    library = next(Path("/usr/lib").glob("*/ceph/libceph-common.so.2"))
    ours: Command = ["./namer", library]
    peer: Command = ["llvm-symbolizer", f"--obj={library}"]
    build_driver(bench)
    write_addresses(library)
    our_time, peer_time = bench.best(reading("all", ours), reading("all", peer))
    print(f"{ADDRESSES} addresses: {our_time:.2f} s, llvm-symbolizer {peer_time:.2f} s")
    bench.check("addresses named each second", ADDRESSES / our_time / 1000, "k", 50)
    same = sum(a == b for a, b in zip(source_lines(ours), source_lines(peer), strict=True))
    bench.check("calls and lines as llvm-symbolizer's", 100 * same / COMPARED, "%", 99.9)


SECTIONS = [naming]
