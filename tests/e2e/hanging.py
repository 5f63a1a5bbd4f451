"""Records programs/hang.c until it hangs."""

import os

from harness import PROF, PROF_RUN, EndToEnd, wait_for
from program import build


class Hanging(EndToEnd):
    def wait_until_stuck(self, capture, threads):
        def has_waited():
            report = self.execute(PROF, "export", "-f", "folded", "-m", "wait", capture.path)
            lines = (line.rsplit(" ", 1) for line in report.stdout.splitlines())
            return sum(int(ns) > 2e8 for stack, ns in lines if "[" not in stack) >= threads

        wait_for(has_waited, "the program to hang")

    def interrupt(self, way, number, threads=1):
        process = self.start(PROF_RUN, "-o", "run.prof", build("programs/hang.c").path, way)
        pid = int(process.read_line())
        self.wait_until_stuck(self.capture, threads)
        os.kill(pid, number)
        return process.finish().stderr
