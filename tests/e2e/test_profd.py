"""One profd serves many programs, and none of them can spoil it for the others."""

import os
import random
import re
import socket
import stat
import struct

from harness import (
    LIBRARY,
    PROF_RUN,
    PROFD,
    ROOT,
    TIMEOUT_S,
    Capture,
    EndToEnd,
    in_shell,
    read_until,
)
from program import steps

HEADER = struct.Struct("=4sIII")  # struct packet_header
REFUSED, OPEN = 0, 1
VERSION = int(re.search(r"define WIRE_VERSION (\d+)", (ROOT / "protocol/records.h").read_text())[1])
DAEMON = PROFD, "--socket", "prof.sock", "--dir", "captures"
CLIENTS = (
    [PROF_RUN, "-q", "--socket", "prof.sock"],
    ["env", "PROF_SOCKET=prof.sock", PROF_RUN, "-q"],
    ["env", "PROF_SOCKET=prof.sock", "PROF_QUIET=1", f"LD_PRELOAD={LIBRARY}"],
)


class Profd(EndToEnd):
    def setUp(self):
        super().setUp()
        self.socket_path = self.folder / "prof.sock"

    def start_daemon(self, *wrapper):
        daemon = self.start(*wrapper, *DAEMON)
        self.assertIn("listening on prof.sock", read_until(daemon.stderr, "\n"))
        return daemon

    def new_socket(self):
        peer = self.enterContext(socket.socket(socket.AF_UNIX))
        peer.settimeout(TIMEOUT_S)
        return peer

    def connect(self):
        peer = self.new_socket()
        peer.connect(str(self.socket_path))
        return peer

    def captures(self):
        return [Capture(path) for path in (self.folder / "captures").iterdir()]

    def assert_serves(self):
        pid = self.execute(*CLIENTS[0], *steps("pid keep=17")).stdout.split()[0]
        capture = Capture(self.folder / f"captures/steps.{pid}.prof")
        self.assertEqual(capture.figure("allocs", "keep"), 17)

    def test_many_trees_at_once_get_one_capture_each(self):
        self.start_daemon()
        counts = range(1, 13)
        programs = [
            self.start(*CLIENTS[count % 3], *steps(f"pause churn=30000 child=keep={count}"))
            for count in counts
        ]
        for program in programs:
            program.read_line()
        for program in programs:
            program.resume()
        for program in programs:
            self.assert_ended(program.finish(), 0, "ok\nok\n")
        found = [
            (report["totals"]["allocs"], len(report["processes"]), report["complete"])
            for report in map(Capture.json, self.captures())
        ]
        self.assertEqual(sorted(found), [(30000 + count, 2, True) for count in counts])
        self.assertEqual(self.files(), ["captures", "prof.sock"])

    def test_a_client_gets_its_summary_and_may_choose_its_own_file(self):
        self.start_daemon()
        outcome = self.execute(PROF_RUN, "--socket=prof.sock", "-o", "run.prof", *steps("keep=9"))
        self.assertIn("9 allocations", outcome.stderr)
        self.assertEqual((self.capture.figure("allocs", "keep"), self.captures()), (9, []))

    def test_clients_in_containers_are_served(self):
        self.start_daemon()
        container = self.unshared("--pid", "--fork", "--net", "--mount-proc")
        for client in CLIENTS:
            self.assert_ended(self.execute(*container, *client, *steps("child=keep=4 exit=5")), 5)
        found = [(each.figure("allocs", "keep"), each.gaps()) for each in self.captures()]
        self.assertEqual(found, [(4, [])] * len(CLIENTS))

    def test_sigterm_saves_the_runs_in_flight_and_lets_them_go_on(self):
        daemon = self.start_daemon()
        script = "keep=50 pause churn=500000 child=keep=1 exit=3"
        programs = [self.start(*client, *steps(script)) for client in CLIENTS]
        for program in programs:
            program.read_line()
        daemon.terminate()
        self.assertEqual(daemon.finish().status, 0)
        self.assertFalse(self.socket_path.exists())
        for program in programs:
            outcome = program.finish()
            self.assert_ended(outcome, 3)
            self.assert_one_line(outcome.stderr, "told to stop.*incomplete")
        found = [
            (capture.figure("allocs", "keep"), capture.json()["complete"], capture.gaps())
            for capture in self.captures()
        ]
        self.assertEqual(found, [(50, False, ["collector-stopped"])] * len(CLIENTS))

    def test_a_stale_socket_is_taken_over(self):
        daemon = self.start_daemon()
        daemon.kill()
        daemon.finish()
        self.assertTrue(self.socket_path.is_socket())
        self.start_daemon()
        self.assert_serves()

    def test_a_second_daemon_leaves_a_live_socket_alone(self):
        self.start_daemon()
        self.assert_refused(self.execute(*DAEMON), 2, "prof.sock: another program is listening")
        self.assert_serves()

    def test_a_file_at_the_socket_path_is_left_alone(self):
        self.socket_path.write_text("precious")
        self.assert_refused(self.execute(*DAEMON), 2, "prof.sock: .*not a socket")
        self.assertEqual(self.socket_path.read_text(), "precious")

    def test_arguments_that_cannot_work_are_refused(self):
        (self.folder / "plain").touch()
        for arguments, cause in (
            ([], "needs --socket"),
            (["--socket", "s" * 200, "--dir", "."], "shorter than 108"),
            (["--socket", "prof.sock", "--dir", "plain/below"], "cannot write captures"),
        ):
            self.assert_refused(self.execute(PROFD, *arguments), 2, cause)

    def test_only_its_owner_can_use_the_socket_or_read_the_captures(self):
        self.start_daemon(*in_shell('umask 0; exec "$@"'))
        self.assert_serves()
        paths = self.socket_path, self.folder / "captures", self.captures()[0].path
        modes = [stat.S_IMODE(path.stat().st_mode) for path in paths]
        self.assertEqual(modes, [0o600, 0o700, 0o600])

    def test_garbage_and_silence_harm_no_other_client(self):
        daemon = self.start_daemon()
        bystander = self.start(*CLIENTS[0], "-o", "run.prof", *steps("keep=1 pause keep=2"))
        bystander.read_line()
        noise = random.Random(1).randbytes
        self.connect()
        self.connect().sendall(b"pr")
        self.connect().close()
        packets = [noise(4000), HEADER.pack(b"prof", VERSION, OPEN, 2**32 - 1)] + [
            HEADER.pack(b"prof", VERSION, kind, size) + noise(size)
            for kind in range(8)
            for size in (0, 7, 184, 6000)
        ]
        for packet in packets:
            peer = self.connect()
            peer.sendall(packet)
            peer.shutdown(socket.SHUT_WR)
            read_until(peer)
        self.assert_serves()
        self.assert_ended(bystander.finish())
        self.assertTrue(self.capture.json()["complete"])
        self.assertEqual(self.capture.figure("allocs", "keep"), 3)
        self.assertIsNone(daemon.poll())

    def test_a_client_of_another_version_is_told_both_versions(self):
        self.start_daemon()
        peer = self.connect()
        peer.sendall(HEADER.pack(b"prof", VERSION + 1, OPEN, 0))
        magic, version, kind, size = HEADER.unpack(peer.recv(HEADER.size))
        self.assertEqual((magic, version, kind), (b"prof", VERSION, REFUSED))
        message = f"version {VERSION + 1} but the collector speaks version {VERSION}; use"
        self.assertIn(message, peer.recv(size).decode())
        self.assertEqual(self.captures(), [])

    def assert_clients_decline(self, answer, cause):
        listener = self.new_socket()
        listener.bind(str(self.socket_path))
        listener.listen()
        for client, status, stdout in (CLIENTS[0], 125, ""), (CLIENTS[2], 0, "ok\n"):
            program = self.start(*client, *steps("keep=1"))
            with listener.accept()[0] as peer:
                peer.sendall(answer)
                outcome = program.finish()
            self.assert_ended(outcome, status, stdout)
            self.assert_one_line(outcome.stderr, cause)

    def test_a_collector_of_another_version_is_declined_with_both_versions(self):
        self.assert_clients_decline(
            HEADER.pack(b"prof", VERSION + 1, REFUSED, 0),
            f"version {VERSION} but the collector speaks version {VERSION + 1}; use",
        )

    def test_the_socket_of_some_other_program_is_declined(self):
        self.assert_clients_decline(b"HTTP/1.1 400 Bad Request\r\n\r\n", "some other program")

    def test_a_client_whose_stderr_is_full_does_not_keep_it_from_stopping(self):
        daemon = self.start_daemon()
        reader, writer = os.pipe2(os.O_NONBLOCK)
        with open(reader, "rb"), open(writer, "wb", buffering=0) as stderr:
            stderr.write(bytes(1 << 20))
            os.set_blocking(writer, True)
            client = self.start(PROF_RUN, "--socket", "prof.sock", *steps("keep=1"), stderr=stderr)
            self.assertEqual(client.read_line(), "ok")
            daemon.terminate()
            self.assertEqual(daemon.wait(TIMEOUT_S), 0)
