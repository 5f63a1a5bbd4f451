"""The library works on the oldest glibc that it supports, given a sysroot with that."""

import os
import unittest
from pathlib import Path

import test_hosts
from program import HERE, Program

SYSROOT = os.environ.get("PROF_TEST_SYSROOT")
# Those that use the loader or the C library in ways that differ there.
HOSTS = """alloc_entry_points binary_lld_nopie fork_threads host_allow_list loader_deepbind
    loader_lock loader_same_address map_early_and_in_handlers spawn_family
    stack_jit thread_in_plugin thread_lineage timer_masks""".split()


class OldProgram(Program):
    def fill(self, text, *quote):
        libraries = Path(SYSROOT).resolve() / "lib64"
        compiler = (
            f"cc --sysroot={libraries.parent} -B{libraries}/../usr/lib64 -L{libraries}"
            f" -Wl,--dynamic-linker={libraries}/ld-linux-x86-64.so.2"
            f" -Wl,--disable-new-dtags,-rpath,{libraries}"
        )
        if text.startswith("cc "):
            text = f"{compiler} {text.removeprefix('cc ')} -Wl,--as-needed -ldl -lrt -lpthread"
        return super().fill(text, *quote)


@unittest.skipUnless(SYSROOT, "PROF_TEST_SYSROOT names no sysroot")
class OldGlibc(test_hosts.HostChecks):
    def test_hosts(self):
        self.profiled.insert(1, "--cpu=timer")
        for name in HOSTS:
            with self.subTest(name):
                self.check_host(OldProgram(HERE / "hosts" / f"{name}.c"))
