"""Building the programs that tests record, running plateau, and reading what it says."""

import fcntl
import hashlib
import json
import math
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ROOT / "tests" / "targets"
PLATEAU = Path(os.environ.get("PLATEAU", ROOT / "build" / "plateau")).resolve()
SANITIZED = PLATEAU.exists() and b"__asan_init" in PLATEAU.read_bytes()
TIMEOUT = 120
QUICK_GO = {"GOGC": "400"}  # Its compiler then collects garbage less often.
also_signal = pytest.mark.also_signal
together, alone = pytest.mark.together, pytest.mark.alone  # See docs/contributing.md.


def need(program):
    path = shutil.which(program)
    if not path:
        pytest.skip(f"{program} is not installed")
    return path


def run(*command, status=0, **options):
    """Runs a command to its end, and checks its exit status unless that is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("text", True)
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=TIMEOUT, **options)
    assert status is None or done.returncode == status, f"{command}: status {done.returncode}\n{done.stderr}"
    return done


@cache
def pprof_program():
    """Go builds the tool on first use, which can take longer than run() allows. One worker does it for all."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command = need("go"), "tool", "-n", "pprof"
        return subprocess.check_output(command, text=True, timeout=900, env=os.environ | QUICK_GO).strip()


@contextmanager
def started(*command, **options):
    """A command in a process group of its own, all of which is ended afterwards."""
    defaults = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "start_new_session": True,
    }
    with subprocess.Popen([str(word) for word in command], text=True, **defaults | options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, what):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.002)
    return result


def status_of(pid, field):
    """A field of /proc/PID/status, or None once the process is gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return re.search(rf"^{field}:\s*(\S+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[1]
    return None


def cpu_ns_of(pid):
    """What a process's first thread has used."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def let_run(pid, seconds):
    """Waits until a process's first thread has used that much more CPU time."""
    until_ns = cpu_ns_of(pid) + seconds * 1e9
    wait_until(lambda: cpu_ns_of(pid) >= until_ns, "the process has run")


def line_of(source, mark):
    """The number of the line in a target's source that has `LINE: mark` in a comment."""
    lines = (TARGETS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if re.search(rf"LINE: {mark}( \*/)?$", line))


def margin(share, samples):
    """How far a measured share may be from the true one: 4.5 standard errors, missed once in 150,000 tries."""
    return 4.5 * math.sqrt(share * (1 - share) / samples)


class Workshop:
    """Builds targets, once each, in a folder that any user may read. Several processes may share `targets`."""

    def __init__(self, folder, targets=None):
        self.folder, self.targets = folder, Path(targets or folder)

    @contextmanager
    def place(self, name, recipe):
        """Where the result of a recipe belongs. Nobody else gets there until the block ends."""
        folder = self.targets / hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
        folder.mkdir(exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield folder / name

    def build(self, compiler, *words, name=None):
        """Words that name a file in tests/targets are sources, and the others are passed as they are."""
        with self.place(name or Path(words[0]).stem, (compiler, words)) as output:
            if not output.exists():
                if words[0].endswith(".cpp"):
                    compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
                arguments = [TARGETS / word if (TARGETS / word).is_file() else word for word in words]
                run(need(compiler), "-O2", "-g", "-D_GNU_SOURCE", "-pthread", *arguments, "-o", output)
        return output

    def build_go(self, *flags, cgo=False):
        with self.place("busy", ("go", flags, cgo)) as output:
            if not output.exists():
                environment = os.environ | QUICK_GO | {"CGO_ENABLED": str(int(cgo))}
                run(need("go"), "build", *flags, "-o", output, TARGETS / "busy.go", env=environment)
        return output


class Profile:
    """A profile, as the command line shows it."""

    def __init__(self, plateau, path, done=None):
        self.plateau, self.path, self.done = plateau, path, done
        self.info = json.loads(run(plateau, "info", "--json", path).stdout)
        self.samples = self.info["samples"]
        self._answers = {}

    def ask(self, *words):
        """What a command prints. Tests ask the same many times, and a native file alone decides the answer."""
        state = os.stat(self.path)
        key = repr(words), state.st_ino, state.st_size, state.st_mtime_ns
        if key not in self._answers or self.info["format"] != "plateau":
            self._answers[key] = run(self.plateau, *words, self.path).stdout
        return self._answers[key]

    def top(self, *options):
        """By CPU time, unless the options say otherwise."""
        metric = ["--metric", "cpu"] if "cpu" in self.info["metrics"] else []
        return json.loads(self.ask("top", "--json", "-n", "0", *metric, *options))

    def shares(self, column="total", *options):
        """Each name's share of the CPU time."""
        top = self.top(*options)
        shares = Counter()
        for row in top["rows"]:
            shares[row["name"]] += row[column] / top["total"]
        return shares

    def stacks(self):
        """Counts of samples by their user frames, root first."""
        stacks = Counter()
        for line in self.ask("convert", "--to", "folded").splitlines():
            stack, count = line.rsplit(" ", 1)
            stacks[tuple(frame for frame in stack.split(";") if not frame.endswith("_[k]"))] += int(count)
        return stacks

    def count(self, *frames):
        """How many samples have these frames, one directly after the other."""
        wanted = ";" + ";".join(frames) + ";"
        return sum(count for stack, count in self.stacks().items() if wanted in ";" + ";".join(stack) + ";")

    def hottest_line(self, function, column="self"):
        row = max(
            (row for row in self.top("--by", "line")["rows"] if row["name"] == function), key=lambda row: row[column]
        )
        return Path(row["file"]).name, row["line"]

    def assert_whole(self, is_burst=False):
        """At least 99% of stacks reach their root, and the rest are marked and counted. Under 1% of samples are lost,
        except that a sanitized build is too slow for a burst."""
        marked = Counter({stack: count for stack, count in self.stacks().items() if stack[:1] == ("[truncated]",)})
        assert self.samples >= (20 if self.info["engine"] == "signal" else 100)  # Kernel ticks may be 10 ms apart.
        assert marked.total() == self.info["truncated"]
        assert marked.total() <= max(1, 0.01 * self.samples), (self.info["truncated_by"], marked.most_common(5))
        assert (is_burst and SANITIZED) or self.info["lost"] < 0.01 * self.samples

    def assert_cpu_matches_kernel(self):
        """For a command that was run through cpu_of."""
        kernel_ns = int(re.search(r"kernel_cpu_ns=(\d+)", self.done.stderr)[1])
        assert self.top()["total"] == pytest.approx(kernel_ns, rel=0.05)


@dataclass
class Recorder:
    """plateau under one engine, and under the restrictions that go with it."""

    plateau: Path
    confine: Path
    engine: str
    restrictions: tuple
    output: Path

    def command(self, *arguments):
        # The other engines aren't asked for: each must be chosen because the better ones are refused.
        choice = ["--engine", "perf"] if self.engine == "perf" else []
        return [self.confine, *self.restrictions, "--", self.plateau, "record", *choice, "-o", self.output, *arguments]

    def target(self, *command):
        """The command, run so that this recorder may attach to it."""
        return [self.confine, *(["user"] if "user" in self.restrictions else []), "attachable", "--", *command]

    def profile(self, done=None):
        profile = Profile(self.plateau, self.output, done)
        assert profile.info["engine"] == self.engine
        return profile

    def record(self, *command, options=(), **run_options):
        return self.profile(run(*self.command(*options, "--", *command), **run_options))

    def wait_until_recording(self):
        wait_until(self.output.exists, "the recording starts")

    def wait_until_recorded(self, condition, what):
        """Until the profile so far meets the condition. The file grows only a few times a second."""
        self.wait_until_recording()
        wait_until(lambda: condition(self.profile()) or time.sleep(0.05), what)
