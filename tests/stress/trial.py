"""One scenario under one engine: recording, and judging what came of it."""

import ctypes
import json
import os
import re
import select
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import run, started

RATE_HZ = 9970
PATIENCE = 60  # Seconds, beyond a run's own length.
FAULTS = ["crashes", "hangs", "left stopped", "unreported loss", "wrong results"]


class Fault(Exception):
    """Its first argument is one of FAULTS."""


def expect(condition, what):
    if not condition:
        raise Fault("wrong results", what)


def await_condition(condition, fault, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise Fault(fault, what)
        time.sleep(0.001)


def read_proc(path):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path("/proc", path).read_text()
    return ""


def threads_of(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return os.listdir(f"/proc/{pid}/task")
    return []


def family_of(pid):
    """Parents first."""
    children = [child for tid in threads_of(pid) for child in read_proc(f"{pid}/task/{tid}/children").split()]
    return [pid, *(member for child in children for member in family_of(int(child)))]


def runs_free(pid):
    states = [read_proc(f"{member}/task/{tid}/status") for member in family_of(pid) for tid in threads_of(member)]
    return not any(re.search(r"^(State:\t[tT]|TracerPid:\t[1-9])", state, re.MULTILINE) for state in states)


def whereabouts(pid):
    """Where in the kernel each thread of the family waits."""
    tasks = [f"{member}/task/{tid}" for member in family_of(pid) for tid in threads_of(member)]
    return ", ".join(f"{read_proc(task + '/comm').strip()} in {read_proc(task + '/wchan')}" for task in tasks)


def books_ns(pids):
    """The CPU time of some processes, and of the children that they have reaped."""
    total = 0
    for pid in pids:
        clock, fields = ctypes.c_int(), read_proc(f"{pid}/stat").rpartition(")")[2].split()
        with suppress(OSError):
            if fields and not ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
                total += time.clock_gettime_ns(clock.value)
                total += (int(fields[13]) + int(fields[14])) * 10**9 // os.sysconf("SC_CLK_TCK")
    return total


class Trial:
    def __init__(self, plateau, workshop, folder, engine, as_root, scale):
        self.plateau, self.workshop, self.folder = plateau, workshop, folder
        self.engine, self.as_root, self.scale = engine, as_root, scale
        self.seconds = 15 * scale
        self.output, self.errors = folder / "out.plateau", folder / "errors.txt"
        self.counts = Counter()
        self.limits = []  # Options for prlimit.

    def build(self, source):
        return self.workshop.build("cc", source)

    def as_user(self, *command):
        return [self.build("confine.c"), *([] if self.as_root else ["user"]), "attachable", "--", *command]

    @contextmanager
    def recorder(self, *arguments):
        self.output.unlink(missing_ok=True)
        self.counts["runs"] += 1
        record = [self.plateau, "record", "--engine", self.engine, "-F", RATE_HZ, "-o", self.output, *arguments]
        limited = ["prlimit", *self.limits] if self.limits else []
        with self.errors.open("w") as errors, started(*limited, *self.as_user(*record), stderr=errors) as process:
            yield process

    @contextmanager
    def target(self, *command):
        """A command to attach to."""
        with started(*self.as_user(*command)) as process:
            await_condition(lambda: read_proc(f"{process.pid}/comm") != "confine\n", "hangs", "starting the target")
            yield process

    def said(self):
        return self.errors.read_text()

    def finish(self, process, seconds=0):
        """Ends its input, and returns the rest of its output."""
        try:
            output = process.communicate(timeout=seconds + PATIENCE)[0]
        except subprocess.TimeoutExpired:
            raise Fault("hangs", f"it didn't end: {whereabouts(process.pid)}") from None
        if process.returncode:
            is_crash = process.returncode < 0 or process.returncode > 128
            raise Fault("crashes" if is_crash else "wrong results", f"status {process.returncode}: {self.said()}")
        return output

    def read_profile(self):
        """Returns the CPU time that it shows, sampled or not."""
        info = json.loads(run(self.plateau, "info", "--json", self.output).stdout)
        expect(info["complete"], "the profile isn't complete")
        self.counts.update({key: info[key] for key in ("samples", "lost", "truncated", "cpu_ns", "not_sampled_ns")})
        return info["cpu_ns"]

    def compare(self, shown_ns, kernel_ns, slack_ns):
        """plateau doesn't show a shortfall of under 1% and four periods; another 1% is for the two sets of books."""
        if kernel_ns - shown_ns > 0.02 * kernel_ns + slack_ns:
            raise Fault("unreported loss", f"{shown_ns / 1e9:.3f} s shown, of the kernel's {kernel_ns / 1e9:.3f} s")

    @contextmanager
    def launched(self, *command, seconds=0):
        """Yields the recorder, which has the command's streams. Afterwards its `output` is what was left to read."""
        with self.recorder("--", self.build("cpu_of.c"), *command) as process:
            yield process
            process.output = self.finish(process, seconds)
        kernel_ns = int(self.said().split("kernel_cpu_ns=")[1].split()[0])
        self.compare(self.read_profile(), kernel_ns, 16e6)  # The signal engine's period is a kernel tick.

    def record(self, *command):
        with self.launched(*command, seconds=20 * self.seconds) as process:
            pass
        return process.output

    def attach(self, pid, meanwhile):
        """Returns the CPU time shown, and what the kernel counted while the recording was surely on."""
        with self.recorder("-p", pid) as process:
            await_condition(lambda: self.output.exists() or process.poll() is not None, "hangs", "attaching")
            before_ns = books_ns(reversed(family_of(pid)))  # A child that is reaped meanwhile never adds to the gain.
            meanwhile()
            kernel_ns = books_ns(family_of(pid)) - before_ns
            process.send_signal(signal.SIGINT)
            self.finish(process)
        await_condition(lambda: runs_free(pid), "left stopped", f"process {pid}")
        return self.read_profile(), kernel_ns

    def ping(self, process):
        """For restless.c."""
        with suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), b"?")
        if not select.select([process.stdout], [], [], PATIENCE)[0]:
            raise Fault("hangs", f"the target doesn't answer: {whereabouts(process.pid)}")
        if os.read(process.stdout.fileno(), 1) != b"?":
            raise Fault("crashes", f"the target has ended: {self.said()}")
