"""prof top shows running trees by function, as plain text and in a real terminal."""

import os
import re
import shlex
import signal
import termios

from harness import PROF, PROF_RUN, PROFD, EndToEnd, read_until, require, wait_for
from program import build, steps

ROW = re.compile(r" *(\S+) +(\S+) +(-|\S+ \w*B) +(-|\S+ \w*B) +(\S+)  (.+)")
COLUMNS = "cpu", "allocs", "bytes", "heap", "wait"
HOSTILE = r"evil\x1b]2;owned\x07\x1b[2J"


def rows_of(frame):
    """By name, without the module, in the order shown."""
    matches = filter(None, map(ROW.fullmatch, frame.splitlines()[4:]))
    return {re.sub(r" \(.*", "", row[6]): dict(zip(COLUMNS, row.groups())) for row in matches}


def heaps_of(frame):
    return {name: row["heap"] for name, row in rows_of(frame).items() if row["heap"] != "0 B"}


class Watching(EndToEnd):
    def start_server(self, *options):
        server = self.start(PROF_RUN, "-q", *options, build("programs/watched.c").path)
        server.read_line()
        return server

    def frame(self, *options, showing):
        def look():
            outcome = self.execute(PROF, "top", "--count=1", *options)
            self.assertEqual(outcome.status, 0, outcome.stderr)
            return showing(outcome.stdout) and outcome.stdout

        return wait_for(look, "a frame that shows it")


class PlainTop(Watching):
    def test_each_cost_is_at_its_function(self):
        def shows_all(frame):
            rows = rows_of(frame)
            costs = ("checksum", "cpu"), ("parse_request", "allocs"), ("back_off", "wait")
            return HOSTILE in rows and all(
                name in rows and rows[name][column] not in ("0", "0%") for name, column in costs
            )

        pid = f"--pid={self.start_server().pid}"
        frame = self.frame(pid, "--sort=live-bytes", showing=shows_all)
        rows = rows_of(frame)
        self.assertEqual(list(heaps_of(frame).items())[0], ("hoard", "400 KiB"))
        self.assertEqual(rows[HOSTILE]["heap"], "7.00 KiB")
        self.assertEqual((rows["checksum"]["allocs"], rows["back_off"]["heap"]), ("0", "0 B"))
        self.assertNotIn("\033", frame)
        self.assertEqual(rows.get("await_work", {}).get("wait", "0%"), "0%")
        self.frame(pid, "--idle", showing=lambda frame: "await_work" in frame)
        frame = self.frame(pid, "--total", "--filter=LOAD_", showing=rows_of)
        self.assertEqual(heaps_of(frame), {"load_users": "300 KiB", "load_orders": "100 KiB"})

    def test_a_profd_shows_all_its_trees_and_a_dash_for_what_one_does_not_measure(self):
        daemon = self.start(PROFD, "--socket", "prof.sock", "--dir", "captures")
        read_until(daemon.stderr, "\n")
        for heap in "exact", "exact", "off":
            self.start_server("--socket=prof.sock", f"--heap={heap}")
        self.frame("--socket=prof.sock", showing=lambda f: heaps_of(f).get("hoard") == "800 KiB")
        frame = self.frame(
            "--socket=prof.sock", "--processes", showing=lambda frame: len(rows_of(frame)) == 3
        )
        self.assertIn("3 trees, 3 processes", frame)
        self.assertEqual(sorted(heaps_of(frame).values()), ["-", "407 KiB", "407 KiB"])

    def test_the_heap_of_a_process_that_has_ended_is_gone(self):
        program = self.start(*self.profiled, *steps("child=keep=5000 keep=1024 pause"))
        read_until(program.stdout, "paused\n")
        self.frame("-p", program.pid, showing=lambda f: heaps_of(f).get("keep") == "100 KiB")

    def test_a_pause_is_named_and_has_no_rates(self):
        program = self.start(PROF_RUN, "-q", "--paused", *steps("pause keep=1024 pause"))
        pid = f"--pid={program.pid}"
        read_until(program.stdout, "paused\n")
        frame = self.frame(pid, showing=bool)
        self.assertIn("cpu -  allocs -  live heap -  wait -\nRecording is paused.", frame)
        self.execute(PROF, "resume", pid)
        program.resume()
        frame = self.frame(pid, showing=lambda frame: heaps_of(frame).get("keep") == "100 KiB")
        self.assertNotIn("Recording is paused", frame)
        self.execute(PROF, "pause", pid)
        unknown = "cpu -  allocs -  live heap 100 KiB  wait -\nRecording is paused."
        self.frame(pid, "--interval=100ms", showing=lambda frame: unknown in frame)

    def test_it_ends_with_the_recording(self):
        server = self.start_server()
        top = self.start(PROF, "top", "--pid", server.pid, "--interval=100ms")
        read_until(top.stdout, "FUNCTION")
        self.assert_ended(server.finish("\n"))
        outcome = top.finish()
        self.assertEqual(outcome.status, 0)
        self.assert_one_line(outcome.stderr, "the recording has ended")

    def test_what_cannot_work_is_refused(self):
        pid = f"--pid={self.start_server('-o', '/dev/null').pid}"
        for options, cause in (
            ([], "needs --pid PID .* or --socket PATH"),
            (["812"], "no argument such as '812'"),
            ([pid, "--sort=size"], "takes one of cpu, "),
            ([pid, "--interval=1ms"], "from 100ms"),
            ([pid], "record to a file"),
        ):
            self.assert_refused(self.execute(PROF, "top", *options), 2, cause)


class TerminalTop(Watching):
    def tmux(self, *arguments):
        outcome = self.execute("tmux", "-u", "-S", "tmux.sock", "-f", "/dev/null", *arguments)
        self.assertEqual(outcome.status, 0, outcome.stderr)
        return outcome.stdout

    def press(self, *keys, showing):
        def look():
            screen = self.tmux("capture-pane", "-p")
            return showing(screen) and screen

        for key in keys:
            self.tmux("send-keys", key)
        return wait_for(look, f"the screen after {keys}")

    def test_keys_and_resizing_in_tmux(self):
        require("tmux")
        command = [str(PROF), "top", f"--pid={self.start_server().pid}", "--interval=100ms"]
        script = f"echo before; {shlex.join(command)}; echo status $?; read line"
        self.tmux("new-session", "-d", "-x", "100", "-y", "20", script)
        self.addCleanup(self.tmux, "kill-server")
        screen = self.press(showing=lambda screen: HOSTILE in screen and "q quit" in screen)
        self.assertNotIn("before", screen)
        self.assertNotIn("owned", self.tmux("display", "-p", "#{pane_title}"))
        self.press("m", showing=lambda screen: list(rows_of(screen))[:2] == ["hoard", HOSTILE])
        callers = {"load_users": "300 KiB", "load_orders": "100 KiB"}
        self.press("Enter", showing=lambda screen: heaps_of(screen) == callers)
        screen = self.press("Down", "Right", showing=lambda s: heaps_of(s) == {"main": "100 KiB"})
        self.assertIn("Callers of hoard < load_orders", screen)
        self.press(
            "Left", "Left", "/", "QUEST", showing=lambda s: [*rows_of(s)] == ["parse_request"]
        )
        self.press("Escape", showing=lambda screen: "hoard" in screen)
        self.press("?", showing=lambda screen: "step into its callers" in screen)
        self.press("x", showing=lambda screen: "hoard" in screen)
        self.tmux("resize-window", "-x", "50", "-y", "7")
        screen = self.press(showing=lambda s: "WAIT" not in s and "LIVE HEAP  FUNCTION" in s)
        self.assertRegex(screen, r"400 KiB  hoard.*\n.*\nq quit.*\n\Z")
        self.press("q", showing=lambda screen: screen.split() == ["before", "status", "0"])

    def test_every_way_out_restores_the_terminal(self):
        server = self.start_server()
        ways = b"q", b"\x03", signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV, server
        for way in ways:
            top, terminal = self.start_on_terminal(PROF, "top", "-p", server.pid, "-d", "100ms")
            read_until(terminal, "q quit")
            self.assertFalse(termios.tcgetattr(terminal)[3] & termios.ECHO)
            if way is server:
                server.finish("\n")
            elif isinstance(way, bytes):
                terminal.write(way)
            else:
                os.kill(top.pid, way)
            self.assertIn("\033[?7h\033[?25h\033[?1049l", read_until(terminal))
            self.assertTrue(termios.tcgetattr(terminal)[3] & termios.ECHO)
