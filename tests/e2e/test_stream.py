"""--transport=stream carries a capture over a socket that passes nothing but bytes."""

import contextlib
import os
import random
import re
import signal
import socket
import struct

from daemons import WithDaemon
from harness import (
    LIBRARY,
    PROF,
    PROF_RUN,
    TIMEOUT_S,
    Capture,
    read_until,
    require,
    wait_for,
)
from program import steps
from test_profd import HEADER, VERSION

STREAM, PIECE, END = 9, 10, 11
SCRIPT = "keep=50 churn=20000 child=keep=7 exit=3"
HEAP_METRICS = "allocs", "alloc-bytes", "temp-allocs", "live-bytes"


class Stream(WithDaemon):
    def setUp(self):
        super().setUp()
        self.spool = self.folder / "spool"
        self.spool.mkdir()
        settings = "env", f"TMPDIR={self.spool}", "PROF_SOCKET=far.sock"
        self.forgetful = [*settings, PROF_RUN]
        self.streaming = [*settings, PROF_RUN, "--transport=stream"]
        self.preloading_stream = [*settings, "PROF_TRANSPORT=stream", f"LD_PRELOAD={LIBRARY}"]

    def forward(self, *options):
        """From far.sock to prof.sock over loopback. Returns the near end, which forks."""
        require("socat")
        far = self.start(
            "socat",
            "-d",
            "-d",
            *options,
            "TCP-LISTEN:0,bind=127.0.0.1,fork,nodelay",
            "UNIX:prof.sock",
        )
        read_until(far.stderr, "127.0.0.1:")
        port = read_until(far.stderr, "\n").strip()
        near = self.start(
            "socat",
            "-d",
            "-d",
            *options,
            "UNIX-LISTEN:far.sock,fork,unlink-early",
            f"TCP:127.0.0.1:{port},nodelay",
        )
        read_until(near.stderr, "listening on")
        return near

    def spooled(self):
        return [Capture(path) for path in self.spool.iterdir()]

    def assert_same_heap(self, capture, script):
        self.execute(*self.profiled, *steps(script))
        self.assertTrue(capture.json()["complete"])
        for metric in HEAP_METRICS:
            self.assertEqual(sorted(capture.folded(metric)), sorted(self.capture.folded(metric)))

    def test_what_arrives_equals_a_local_capture(self):
        self.start_daemon()
        self.forward()
        for client in self.streaming, self.preloading_stream:
            outcome = self.execute(*client, *steps(SCRIPT))
            self.assert_ended(outcome, 3)
            capture = Capture(re.search(r"Saved (\S+)", outcome.stderr)[1])
            self.assertEqual((capture.path.parent, self.spooled()), (self.folder / "captures", []))
            self.assert_same_heap(capture, SCRIPT)
            origins = [each.json()["streamed_from"] for each in (capture, self.capture)]
            self.assertEqual(origins, [socket.gethostname(), None])
            self.assertRegex(capture.ask("report"), r"(?s)STREAMED +from .*Binaries")

    def test_a_link_of_few_bytes_at_a_time_gives_the_very_file(self):
        self.start_daemon()
        self.forward("-b", "7")
        outcome = self.execute(*self.streaming, "-qo", "run.prof", *steps(SCRIPT))
        self.assert_ended(outcome, 3)
        local = self.capture.path.read_bytes()
        wait_for(lambda: self.captures()[0].path.read_bytes() == local, "the same bytes")

    def test_a_stalled_link_holds_nothing_up_and_loses_nothing(self):
        self.start_daemon()
        near = self.forward()
        script = f"pause {SCRIPT}"
        program = self.start(*self.streaming, "-q", *steps(script))
        program.read_line()
        os.killpg(near.pid, signal.SIGSTOP)
        outcome = program.finish("\n")
        self.assert_ended(outcome, 3)
        self.assert_one_line(outcome.stderr, f"goes on in the background.* is in {self.spool}/")
        os.killpg(near.pid, signal.SIGCONT)
        wait_for(lambda: not self.spooled(), "the rest to be sent")
        self.assert_same_heap(*self.captures(), SCRIPT)

    def test_a_cut_link_is_told_and_the_whole_capture_stays(self):
        daemon = self.start_daemon()
        near = self.forward()
        program = self.start(*self.streaming, "-q", *steps(f"keep=3 pause {SCRIPT}"))
        self.assertEqual(self.await_live_bytes(300)[0]["transport"], "stream")
        top = PROF, "top", "--socket=prof.sock", "--count=1"
        wait_for(lambda: re.search("300 B .* keep", self.execute(*top).stdout), "prof top")
        os.killpg(near.pid, signal.SIGKILL)
        read_until(daemon.stderr, "ended early: the link was cut")
        outcome = program.finish("\n")
        self.assert_ended(outcome, 3, "paused\nok\n")
        (whole,), (part,) = self.spooled(), self.captures()
        self.assert_one_line(outcome.stderr, f"did not reach the profd .* is in {whole.path}")
        self.assert_same_heap(whole, f"keep=3 {SCRIPT}")
        self.assertEqual((part.json()["complete"], part.figure("allocs", "keep")), (False, 3))
        self.assertIn("INCOMPLETE capture: its stream was cut", part.ask("report"))

    def test_a_profd_that_is_back_gets_the_capture_anew(self):
        daemon = self.start_daemon()
        self.forward()
        program = self.start(*self.streaming, "-q", *steps(f"pause {SCRIPT}"))
        program.read_line()
        self.stop_daemon(daemon)
        self.start_daemon()
        outcome = program.finish("\n")
        self.assertEqual((outcome.status, outcome.stderr, self.spooled()), (3, "", []))
        self.assert_same_heap(
            max(self.captures(), key=lambda each: each.json()["complete"]), SCRIPT
        )

    def test_periods_add_up_and_never_share_a_name_though_each_is_moved_away(self):
        (self.folder / "store").mkdir()
        daemon = self.start_daemon("--rotate=100ms", "--on-capture=mv {} store/")
        self.forward()
        program = self.start(*self.streaming, "-q", *steps("keep=3 pause keep=4"))
        for _ in range(3):
            read_until(daemon.stderr, "ran mv")
        self.assert_ended(program.finish("\n"), 0, "paused\nok\n")
        wait_for(lambda: not self.spooled(), "the rest to be sent")
        self.stop_daemon(daemon)
        stored = [Capture(path) for path in sorted((self.folder / "store").iterdir())]
        self.assertEqual(sum(each.figure("allocs", "keep") for each in stored), 7)
        self.assertGreater(min(each.json()["duration_ns"] for each in stored[:-1]), 40e6)

    def test_periods_do_not_pile_up_without_end_while_the_link_is_down(self):
        self.start_daemon("--rotate=100ms")
        near = self.forward()
        program = self.start(*self.streaming, "-q", *steps("pause keep=4"))
        program.read_line()
        os.killpg(near.pid, signal.SIGKILL)

        def has_a_long_period():
            latest = max(self.spooled(), key=lambda each: each.path)
            return latest.json()["duration_ns"] > 300e6

        wait_for(lambda: len(self.spooled()) > 16, "the most that may wait")
        wait_for(has_a_long_period, "the last period to go on")
        self.assert_one_line(program.finish("\n").stderr, "with 16 earlier ones")
        self.assertEqual(len(self.spooled()), 17)
        self.assertEqual(max(self.spooled(), key=lambda c: c.path).figure("allocs", "keep"), 4)

    def test_whoever_forgets_the_option_is_told_of_it(self):
        self.start_daemon()
        self.forward()
        for options in [], ["-q"], ["-o", "run.prof"]:
            self.assert_refused(
                self.execute(*self.forgetful, *options, "true"), 125, "--transport=stream"
            )
        preloaded = [word for word in self.preloading_stream if "TRANSPORT" not in word]
        self.assert_refused(self.execute(*preloaded, "true"), 0, "PROF_TRANSPORT=stream")
        self.assertEqual((self.captures(), self.capture.path.exists()), ([], False))

    def test_what_cannot_work_is_refused_before_the_program_starts(self):
        for command, cause in (
            ([PROF_RUN, "--transport=stream"], "needs --socket"),
            (self.streaming, "cannot stream to a profd at far.sock: No such file"),
            ([*self.streaming, "-o", "/dev/null"], "no regular file"),
        ):
            self.assert_refused(self.execute(*command, *steps("")), 125, cause)
        self.assertEqual((self.files(), self.spooled()), (["spool"], []))

    def test_what_the_far_end_says_cannot_steer_the_terminal(self):
        text = "no\033[2J\nprof: \x9b".encode()
        with socket.socket(socket.AF_UNIX) as listener:
            listener.settimeout(TIMEOUT_S)
            listener.bind(str(self.folder / "far.sock"))
            listener.listen()
            for client in self.streaming, self.preloading_stream:
                program = self.start(*client, *steps(""))
                with listener.accept()[0] as peer:
                    peer.sendall(HEADER.pack(b"prof", VERSION, 0, len(text)) + text)
                    said = program.finish().stderr
                self.assert_one_line(said, r"far.sock: no.*\[2J")
                self.assertTrue(said.strip().isprintable(), said)

    def send_stream(self, greeting, pieces, piece_size=4096):
        """Returns profd's last word."""
        with socket.socket(socket.AF_UNIX) as peer:
            peer.settimeout(TIMEOUT_S)
            peer.connect(str(self.folder / "prof.sock"))
            packets = [
                (PIECE, struct.pack("=2Q5q", at + i, 0, 1, 1, 0, 0, 0) + data[i : i + piece_size])
                for at, data in pieces
                for i in range(0, len(data), piece_size)
            ]
            with contextlib.suppress(OSError):
                for kind, body in (STREAM, greeting), *packets, (END, b""):
                    peer.sendall(HEADER.pack(b"prof", VERSION, kind, len(body)) + body)
            return read_until(peer)

    def test_profd_stores_only_sound_chunks_and_only_in_its_folder(self):
        self.start_daemon()
        self.execute(*self.profiled, *steps("keep=1"))
        sound = self.capture.path.read_bytes()
        first_end = 32 + struct.unpack_from("<I", sound, 16)[0]
        noise = random.Random(1).randbytes
        greeting = b"../\033" * 2000 + b"/../../escape\0"
        self.assertIn("no packet", self.send_stream(greeting, [(0, bytes(5000))], piece_size=5000))
        for pieces, cause, kept in (
            ([(0, noise(5000))], "no capture", b""),
            ([(7, sound)], "is missing", b""),
            ([(0, sound[:-1] + bytes([sound[-1] ^ 1]))], "damaged", sound[:first_end]),
            ([(0, sound), (len(sound), noise(99))], "damaged", sound),
            ([(0, sound), (0, sound[:20])], "middle of a chunk", sound),
            ([(0, sound[: first_end + 20])], "middle of a chunk", sound[:first_end]),
        ):
            self.assertIn(cause, self.send_stream(greeting, pieces))
            stored = list((self.folder / "captures").iterdir())
            self.assertEqual([path.name[:7] for path in stored], ["escape."] * bool(kept))
            for path in stored:
                self.assertTrue(
                    sound.startswith(data := path.read_bytes()) and len(data) >= len(kept)
                )
                self.assertEqual(len(data) == len(sound), kept == sound)
                path.unlink()
