"""Measures what recording costs programs that wait: a server under load, and idle threads.

docs/benchmarks.md explains the method. The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from harness import BENCH, BUILD, run, show

TARGETS = BENCH.parent / "tests" / "targets"
LEAST_THROUGHPUT = {"perf": 0.95, "ptrace": 0.90, "signal": 0.90}
AS_USER = ["./confine", "user", "--"]
REQUESTS = 160000


def recorded(engine: str, name: str) -> list[str]:
    return [*AS_USER, "./plateau", "record", "--engine", engine, "-o", name, "--"] if engine else AS_USER


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@contextmanager
def redis(engine: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*recorded(engine, f"redis-{engine}"), *server], stdout=quiet, stderr=quiet) as process:
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    raise SystemExit(f"redis-server didn't start under the {engine or 'absent'} engine")
                time.sleep(0.01)
            yield port
        finally:
            process.terminate()


def seconds_to_serve(port: int) -> float:
    """Without pipelining the client is the slower of the two, and would hide what the server loses."""
    began = time.monotonic()
    run(
        [
            "redis-benchmark",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-n",
            str(REQUESTS),
            "-c",
            "50",
            "-P",
            "16",
            "-e",
            "-q",
            "incr",
            "n",
        ]
    )
    return time.monotonic() - began


def show_throughput(rounds: int) -> None:
    """This machine's speed drifts, so each ratio is from two short bursts, one straight after the other."""
    for engine, least in LEAST_THROUGHPUT.items():
        ratios = []
        for _ in range(rounds):
            with ExitStack() as servers:
                bare, ours = (servers.enter_context(redis(name)) for name in ("", engine))
                ratios += [seconds_to_serve(bare) / seconds_to_serve(ours) for _ in range(6)]
                if int(run(["redis-cli", "-h", "127.0.0.1", "-p", str(ours), "get", "n"])) < 6 * REQUESTS:
                    raise SystemExit(f"redis-server lost requests under the {engine} engine")
        ratio = median(ratios)
        show(f"{engine}: redis throughput, against unrecorded", f"{ratio:.3f}", f"at least {least}", ratio >= least)


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def recorder_load(engine: str, threads: int) -> float:
    """The share of a core that plateau uses, once the pool has settled beside one busy thread."""
    cpus = sorted(os.sched_getaffinity(0))  # Its cost depends on whether it shares one with the target.
    pool = ["taskset", "-c", str(cpus[0]), "./waits", "pool", str(threads), "12", "condition"]
    command = ["taskset", "-c", str(cpus[-1]), *recorded(engine, f"pool-{engine}"), *pool]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder:
        time.sleep(1.5)
        began, used = time.monotonic(), cpu_seconds(recorder.pid)
        time.sleep(2)
        load = (cpu_seconds(recorder.pid) - used) / (time.monotonic() - began)
        recorder.terminate()
    return load


def show_idle_threads(rounds: int) -> None:
    for engine in LEAST_THROUGHPUT:
        added = median(recorder_load(engine, 500) - recorder_load(engine, 0) for _ in range(rounds))
        show(f"{engine}: 500 idle threads add, of a core", f"{added:.2%}", "under 1%", added < 0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["throughput", "idle"])
    options = parser.parse_args()
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        os.chdir(folder)
        for name in "plateau", "libplateau-preload.so":
            shutil.copy(BUILD / name, name)
        for program in "confine", "waits":
            run(["cc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-o", program, str(TARGETS / f"{program}.c")])
        for name, part in {"throughput": show_throughput, "idle": show_idle_threads}.items():
            if options.only in (None, name):
                part(options.rounds)


if __name__ == "__main__":
    main()
