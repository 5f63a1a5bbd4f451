"""What a sampled heap, a pause and a pool cost, and a server under each way of recording."""

import sys
import time
from pathlib import Path

from heap import HEAPTRACK
from measure import TIMEOUT_S, Bench, Command, build_workloads, listening, output, seconds

SOCKET = "redis.sock"
SERVER: Command = ["./redis-server", "--port", "0", "--unixsocket", SOCKET, "--save", ""]
LOAD: Command = ["redis-benchmark", "-s", SOCKET, "-q", "-P", "16", "-r", "1000000", "-n", "400000"]


def sampled_pairs(bench: Bench) -> None:
    build_workloads("pairs")

    def added_ns(command: Command, option: str) -> float:
        commands = command, bench.profiled(command, option)
        rounds = [[float(output(each)) for each in commands] for _ in range(bench.runs)]
        return min(ours for _, ours in rounds) - min(native for native, _ in rounds)

    for name, live_mib, option in (
        ("sampled: added to a malloc and free", "0", "--heap=sampled"),
        ("the same beside 1 GiB of live blocks", "1024", "--heap=sampled"),
        ("paused from the start: added to a malloc and free", "0", "--paused"),
    ):
        bench.check(name, added_ns(["./pairs", "heap", live_mib], option), "ns", most=5)
    pool_ns = added_ns(["./pairs", "pool", "0"], "--heap=exact")
    bench.check("an allocation and free in a pool", pool_ns, "ns", most=100)


def ask_redis(*words: str) -> str:
    return output(["redis-cli", "-s", SOCKET, *words])


def wait_for_save() -> None:
    while "rdb_bgsave_in_progress:1" in (state := ask_redis("info", "persistence")):
        time.sleep(0.02)
    if "rdb_last_bgsave_status:ok" not in state:
        sys.exit("redis-server could not save its data")


def serving_seconds(command: Command) -> float:
    """Fills the server, and then writes and reads while a fork child saves it."""
    Path("dump.rdb").unlink(missing_ok=True)
    with listening(command, SOCKET) as server:
        took = seconds([*LOAD, "-t", "set,get,lpush,sadd"])
        ask_redis("bgsave")
        took += seconds([*LOAD, "-t", "set,get,lpop,hset"])
        wait_for_save()
        ask_redis("shutdown", "nosave")
        server.communicate(timeout=TIMEOUT_S)
    return took


def sampled_redis(bench: Bench) -> None:
    heap_only = "--cpu=off", "--waits=off"
    servers = {
        "native": SERVER,
        "heaptrack": HEAPTRACK + SERVER,
        "exact, heap only": bench.profiled(SERVER, *heap_only),
        "exact": bench.profiled(SERVER),
        "sampled, heap only": bench.profiled(SERVER, "--heap=sampled", *heap_only),
        "sampled": bench.profiled(SERVER, "--heap=sampled"),
    }
    rounds = [[serving_seconds(each) for each in servers.values()] for _ in range(bench.runs)]
    best = {name: min(times[i] for times in rounds) for i, name in enumerate(servers)}
    report = bench.report()
    if not report["complete"] or len(report["processes"]) != 2:
        sys.exit("the capture of redis-server lacks events, or the child that saved")
    native = best.pop("native")
    print(f"redis: heaptrack keeps {100 * native / best.pop('heaptrack'):.0f}% of its throughput")
    for name, took in best.items():
        target = 97 if name.startswith("sampled") else 85
        bench.check(f"redis: throughput kept, {name}", 100 * native / took, "%", target)


SECTIONS = [sampled_pairs, sampled_redis]
