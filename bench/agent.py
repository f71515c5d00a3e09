"""Measures what the agent costs beside a busy service, and that it stays flat while processes come and go.

docs/continuous.md explains the method. The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

import clickhouse
from harness import BENCH, BUILD, run, show
from waiting import AS_USER, cpu_seconds, is_listening

TARGETS = BENCH.parent / "tests" / "targets"
WARM_SECONDS, MEASURED_SECONDS = 10, 30
SOAK_FLUSHES, SOAK_FLUSH_SECONDS = 4000, 0.02
MIB = 1 << 20


def status_bytes(pid: int, field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def uncounted_ring_bytes(pid: int) -> int:
    """Some kernels leave perf's rings out of RSS."""
    rings = re.findall(r"\[perf_event\]\nSize:\s+(\d+).*?Rss:\s+(\d+)", Path(f"/proc/{pid}/smaps").read_text(), re.S)
    return sum(int(size) - int(counted) for size, counted in rings) * 1024


@contextmanager
def running(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def beside_redis(prefix: list[str], store: str) -> tuple[float, float, int]:
    """The agent's share of a core, the server's, and the agent's peak memory."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    load = f"redis-benchmark -h 127.0.0.1 -p {port} -l -q -P 64 -r 100000 -t set,get,sadd,zadd,hset".split()
    with running([*prefix, "./plateau", "agent", "--store", store, "--spool", f"spool-{port}", *server]) as agent:
        while not is_listening(port):
            if agent.poll() is not None:
                raise SystemExit("redis-server didn't start under the agent")
            time.sleep(0.01)
        pid = int(re.findall(r"process_id:(\d+)", run(["redis-cli", "-h", "127.0.0.1", "-p", str(port), "info"]))[0])
        with running(load):
            time.sleep(WARM_SECONDS)
            before = cpu_seconds(agent.pid), cpu_seconds(pid)
            time.sleep(MEASURED_SECONDS)
            ours, theirs = cpu_seconds(agent.pid) - before[0], cpu_seconds(pid) - before[1]
            peak = status_bytes(agent.pid, "VmHWM") + uncounted_ring_bytes(agent.pid)
    return ours / MEASURED_SECONDS, theirs / MEASURED_SECONDS, peak


def show_rounds(who: str, figures: list[tuple[float, float, int]]) -> None:
    ours, theirs, peak = (median(column) for column in zip(*figures, strict=True))
    show(f"{who}: CPU, with redis at {theirs:.0%} of a core", f"{ours:.2%}", "under 0.5%", ours < 0.005)
    show(f"{who}: peak RSS, with the rings", f"{peak / MIB:.1f} MiB", "under 30 MiB", peak < 30 * MIB)


def show_cost(rounds: int) -> None:
    for who in ["root", "user"] if os.geteuid() == 0 else ["user"]:
        prefix = AS_USER if who == "user" else []
        show_rounds(who, [beside_redis(prefix, f"{who}-{number}.db") for number in range(rounds)])
    with clickhouse.cluster(run([str(clickhouse.FINDER)]).strip()) as shards:
        url = clickhouse.url_of([shard.address for shard in shards], "agent")
        show_rounds("to ClickHouse", [beside_redis([], url) for _ in range(rounds)])


def show_soak() -> None:
    """Ages are counted in flushes, so this forgets as much as 17 hours would at the usual pace."""
    python = [sys.executable, "-IS", str(TARGETS / "python" / "novelties.py"), "2"]
    options = ["--store", "soak.db", "--spool", "soak.spool", "--keep-size", "8M", "-F", "997", "--verbose"]
    command = ["./plateau", "agent", *options, "--flush", str(SOAK_FLUSH_SECONDS), "./churn", *python]
    sizes, descriptors = [], []
    with (
        open("lives", "wb") as lives,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=lives, stderr=subprocess.PIPE) as agent,
    ):
        assert agent.stderr
        for line in agent.stderr:
            if line.startswith(b"plateau: finished"):
                sizes.append(status_bytes(agent.pid, "VmRSS"))
                descriptors.append(len(os.listdir(f"/proc/{agent.pid}/fd")))
            if len(sizes) == SOAK_FLUSHES:
                break
        agent.communicate()
    if len(sizes) < SOAK_FLUSHES:
        raise SystemExit("the agent ended early")
    quarter, processes = SOAK_FLUSHES // 4, Path("lives").stat().st_size * 5 // 4
    second, last = slice(quarter, 2 * quarter), slice(3 * quarter, None)
    # Tables are loaded and dropped again all the time, so a leak shows best in the troughs.
    growth = quantiles(sizes[last], n=10)[0] - quantiles(sizes[second], n=10)[0]
    opened = median(descriptors[last]) - median(descriptors[second])
    what = f"soak of {SOAK_FLUSHES} flushes, {processes} processes"
    show(f"{what}: RSS", f"{max(sizes) / MIB:.1f} MiB", "under 30 MiB", max(sizes) < 30 * MIB)
    show("  its troughs, last quarter less the second", f"{growth / MIB:+.2f} MiB", "under 1 MiB", growth < MIB)
    show("  open descriptors, likewise", f"{opened:+.0f}", "under 20", opened < 20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--only", choices=["cost", "soak"])
    options = parser.parse_args()
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        os.chdir(folder)
        shutil.copy(BUILD / "plateau", "plateau")
        for program in "confine", "churn":
            run(["cc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-o", program, str(TARGETS / f"{program}.c")])
        if options.only != "soak":
            show_cost(options.rounds)
        if options.only != "cost":
            show_soak()


if __name__ == "__main__":
    main()
