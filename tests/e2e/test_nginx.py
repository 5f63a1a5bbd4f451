"""A real server is covered whole: it detaches, and forks and replaces workers of another user."""

import json
import os
import shutil
import signal
import socket
from pathlib import Path

from harness import PROF, PROF_RUN, PROFD, ROOT, TIMEOUT_S, EndToEnd, read_until, wait_for

NGINX = shutil.which("nginx", path=f"/usr/sbin:{ROOT}/build/unpacked/usr/sbin")
WORKERS, REQUESTS, NOBODY = 2, 100, 65534
CONFIGURATION = """
{user} worker_processes {workers}; pid nginx.pid; error_log error.log;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen unix:{folder}/web.sock; location / {{ return 200 "pid $pid"; }} }}
}}
"""


class Nginx(EndToEnd):
    def setUp(self):
        super().setUp()
        if not NGINX:
            self.skipTest("nginx is not installed")
        user = "" if os.geteuid() else "user nobody nogroup;"
        (self.folder / "site").mkdir()
        (self.folder / "site/nginx.conf").write_text(
            CONFIGURATION.format(user=user, workers=WORKERS, folder=self.folder)
        )

    def get(self):
        """Returns the pid of the worker that answered."""
        with socket.socket(socket.AF_UNIX) as peer:
            peer.settimeout(TIMEOUT_S)
            peer.connect(str(self.folder / "web.sock"))
            peer.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return int(peer.makefile().read().split()[-1])

    def await_workers(self, master, but=frozenset()):
        def new_workers():
            children = Path(f"/proc/{master}/task/{master}/children").read_text()
            workers = set(map(int, children.split()))
            return len(workers) == WORKERS and not workers & but and workers

        return wait_for(new_workers, "the workers")

    def count_processes(self, pid):
        status = self.execute(PROF, "status", "--json", "--pid", pid)
        return json.loads(status.stdout)["trees"][0]["processes"]

    def assert_covered(self, *wrapper):
        recorder = self.start(*wrapper, NGINX, "-p", "site", "-c", "nginx.conf", "-e", "error.log")
        pid_file = self.folder / "site/nginx.pid"
        master = int(wait_for(lambda: pid_file.exists() and pid_file.read_text(), "nginx"))
        self.addCleanup(lambda: pid_file.exists() and os.killpg(master, signal.SIGKILL))
        workers = self.await_workers(master)
        served = [self.get() for _ in range(REQUESTS)]
        self.assertIn(
            f"Uid:\t{os.geteuid() or NOBODY}", Path(f"/proc/{served[0]}/status").read_text()
        )
        wait_for(lambda: self.count_processes(served[0]) == 1 + WORKERS, "prof status")
        os.kill(master, signal.SIGHUP)
        workers |= self.await_workers(master, but=workers)
        served += [self.get() for _ in range(REQUESTS)]
        os.kill(master, signal.SIGQUIT)
        self.assert_ended(recorder.finish(), 0, "")
        wait_for(lambda: not pid_file.exists(), "nginx to end")
        report = wait_for(lambda: (read := self.capture.json())["complete"] and read, "the capture")
        self.assertEqual((report["coverage"]["gaps"], report["coverage"]["lost_events"]), ([], 0))
        processes = {process["pid"]: process for process in report["processes"]}
        self.assertEqual(len(processes), 2 + 2 * WORKERS)
        for pid in workers:
            worker = processes[pid]
            self.assertEqual(worker["ppid"], master)
            # A worker runs for about one sample, which may fall to the profiler.
            own = self.capture.json("--process", pid)["coverage"]["cpu"]["profiler"]
            charged = worker["user_ns"] + worker["system_ns"]
            self.assertGreater(charged, 0)
            self.assertEqual(worker["totals"]["cpu"] + own, charged)
            # Each connection gets one pool, from the function that accepts it.
            pools = self.capture.figure(
                "allocs", "ngx_event_accept;ngx_create_pool", "--process", pid
            )
            self.assertEqual(pools, served.count(pid))

    def test_under_prof_run(self):
        self.assert_covered(PROF_RUN, "-q", "--until=all", "-o", self.capture.path)

    def test_preloaded_with_a_profd_and_the_timer(self):
        daemon = self.start(PROFD, "--socket", "prof.sock", "--dir", "captures")
        read_until(daemon.stderr, "\n")
        self.assert_covered(
            *self.preloaded, "PROF_SOCKET=prof.sock", "PROF_UNTIL=all", "PROF_CPU=timer"
        )
