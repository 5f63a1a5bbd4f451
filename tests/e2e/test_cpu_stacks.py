"""Samples have the right stack at the instructions where one is hard to find."""

import re

from harness import EndToEnd
from program import build

MS = 1_000_000
KERNEL_FRAMES = r";(asm_|entry_|el0t_|\[kernel).*"


class Places:
    def profile(self, place, **settings):
        command = *self.profiled[:-1], f"--cpu={self.source}", build("programs/anywhere.c").path
        outcome = self.execute(*command, place, **settings)
        if outcome.status in (77, 125):
            self.skipTest(outcome.stdout + outcome.stderr)
        self.assertEqual(outcome.status, 0, outcome)

    def check_place(self, place, shape, **settings):
        """Every stack is whole, and ends in `shape` unless it is from around that."""
        self.profile(place, **settings)
        cpu, stacks = self.capture.json()["coverage"]["cpu"], self.capture.folded("cpu")
        self.assertEqual(cpu["truncated_stacks"], 0, stacks)
        stacks = [(re.sub(KERNEL_FRAMES, "", stack), ns) for stack, ns in stacks]
        others = [(s, ns) for s, ns in stacks if not re.search(rf"(^|;){shape}$|^\[\w+\]$", s)]
        self.assertLess(sum(ns for s, ns in others if "thread_cpu_ns" not in s), 9 * MS, others)
        self.assertGreater(cpu["sampled"] + cpu["kernel"], 200 * MS)

    def test_prologues_and_epilogues(self):
        self.check_place("prologues", "main;prologues(;realigns(;saves_registers)?)?")

    def test_plt_stubs_without_tables(self):
        self.check_place("stubs", "main;stubs(;leaf(@plt)?)?")

    def test_lazy_binding(self):
        self.check_place("stubs", "main;stubs(;.*)?", env={"LD_BIND_NOT": 1})

    def test_the_vdso(self):
        self.check_place("vdso", "main;vdso(;.*)?")

    def test_assembly_without_tables_or_a_frame(self):
        self.check_place("assembly", "main;assembly(;spoils_frame_pointer)?(;frameless)?")

    def test_generated_code(self):
        self.check_place("generated", "main;generated(;[^;]*(;saves_registers)?)?")

    def test_the_loader(self):
        self.check_place("loader", "main;loader;.*")

    def test_a_signal_handler(self):
        self.check_place("handler", "main;handler;.*;on_signal")

    def test_a_fiber(self):
        self.check_place("fiber", "prologues(;realigns(;saves_registers)?)?")

    def test_wrong_tables_cut_the_stack_and_harm_nobody(self):
        self.profile("wrong_tables")
        self.assertGreater(self.capture.figure("cpu", "[truncated];misdescribed"), 500 * MS)


class Perf(Places, EndToEnd):
    source = "perf"


class Timer(Places, EndToEnd):
    source = "timer"

    def test_every_instruction_of_a_stepped_call(self):
        """Deterministic, through the same walk: a trap after each instruction allocates."""
        self.profile("stepped")
        stacks = [stack for stack, _ in self.capture.folded("allocs") if "on_step" in stack]
        for callee in "realigns;saves_registers", "leaf", "frameless", "_dl_runtime_resolve":
            self.assertRegex("\n".join(stacks), f"main;stepped;step_through;{callee}")
        self.assertEqual([s for s in stacks if ";main;stepped;step_through;" not in s], [])
        self.assertGreater(self.capture.figure("allocs", "on_step"), 1000)
