"""For tests of a profd with options."""

import json

from harness import PROF, PROFD, Capture, EndToEnd, read_until, wait_for

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class WithDaemon(EndToEnd):
    def start_daemon(self, *options, wrapper=(), **how):
        daemon = self.start(
            *wrapper, PROFD, "--socket=prof.sock", "--dir=captures", *options, **how
        )
        read_until(daemon.stderr, "captures go to")
        return daemon

    def stop_daemon(self, daemon):
        """Returns its log."""
        daemon.terminate()
        outcome = daemon.finish()
        self.assertEqual(outcome.status, 0, outcome.stderr)
        return outcome.stderr

    def captures(self):
        return [Capture(path) for path in sorted((self.folder / "captures").glob("*.prof"))]

    def status(self):
        outcome = self.execute(PROF, "status", "--json", "--socket=prof.sock")
        self.assertEqual(outcome.status, 0, outcome.stderr)
        return json.loads(outcome.stdout)

    def await_live_bytes(self, *expected):
        def have_come():
            trees = self.status()["trees"]
            return [tree["live_bytes"] for tree in trees] == list(expected) and trees

        return wait_for(have_come, f"trees with {expected} live bytes")
