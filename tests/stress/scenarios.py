"""What is recorded. Each scenario checks its target's own results too."""

import math
import os
import random
import shutil
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROOT, need, run
from trial import RATE_HZ, Fault, await_condition, expect, family_of, read_proc, threads_of

HERE = Path(__file__).parent
TICK_NS = 10**9 / os.sysconf("SC_CLK_TCK")  # What reaped children have used is known no better.
NOBODYS_NEIGHBOUR = 65533


class Inapplicable(Exception):
    pass


def record_for_a_while(trial, command, use):
    """Attached, where the engine can do that. The command must end with its input."""
    if trial.engine == "signal":
        with trial.launched(*command) as process:
            use(process)
        return
    with trial.target(*command) as target:
        trial.compare(*trial.attach(target.pid, lambda: use(target)), 4 * TICK_NS)
        trial.finish(target)


def keep_asking(trial, process, seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        trial.ping(process)
        time.sleep(0.05)


def build(trial):
    """Part of plateau, with make -j8, again and again. Each round's objects must be those of a build left alone."""
    for name in "base", "model":
        shutil.copytree(ROOT / "src" / name, trial.folder / name)
    Path("Makefile").write_text(
        "all: $(patsubst %.c,%.o,$(notdir $(wildcard */*.c)))\n\t@cat $^ | cksum\n\t@rm $^\n"
        "VPATH = base model\nCFLAGS = -O1 -D_GNU_SOURCE -I.\n"
    )
    make = "env -u MAKEFLAGS -u MAKELEVEL PATH=/usr/bin:/bin make -s -j8"
    with trial.workshop.place("objects", "build") as expected:
        if not expected.exists():
            expected.write_text(run(*make.split()).stdout)
    rounds = trial.record("bash", "-ec", f"while {make} || exit; ((SECONDS < {int(trial.seconds)})); do :; done")
    expect(set(rounds.splitlines(keepends=True)) == {expected.read_text()}, f"other objects: {rounds}")


def use_cache(path, client, seconds):
    chance, until = random.Random(client), time.monotonic() + seconds
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answers:
        connection.settimeout(60)
        connection.connect(str(path))
        while time.monotonic() < until:
            key, value = b"key%d" % client, chance.randbytes(chance.choice([10, 1000, 20000]))
            connection.sendall(b"set %s 0 0 %d\r\n%s\r\n" % (key, len(value), value) + b"get %s\r\n" % key * 100)
            wanted = b"STORED\r\n" + b"VALUE %s 0 %d\r\n%s\r\nEND\r\n" % (key, len(value), value) * 100
            expect(answers.read(len(wanted)) == wanted, "memcached gave a wrong answer")


def server(trial):
    """memcached with 8 threads, and 16 clients that check every answer."""
    path = trial.folder / "socket"

    def load(_):
        await_condition(is_listening, "hangs", "memcached doesn't listen")
        with ThreadPoolExecutor(16) as clients:
            list(clients.map(lambda client: use_cache(path, client, trial.seconds), range(16)))

    def is_listening():
        with socket.socket(socket.AF_UNIX) as probe:
            return not probe.connect_ex(str(path))

    script = f"{need('memcached')} -u root -t 8 -s {path} & read line; kill $!; wait $!"
    record_for_a_while(trial, ["sh", "-c", script], load)


def jvm(trial):
    """Threads that allocate, throw, lock and come and go, while the JIT and the collector work."""
    output = trial.record(need("java"), "-Xmx128m", shutil.copy(HERE / "Churn.java", trial.folder), trial.seconds)
    expect(output == "right\n", output)


def python(trial):
    """A pool of processes that are replaced as they go, fed by a pool of threads."""
    interpreter = shutil.which("python3", path="/usr/bin") or sys.executable  # One that any user may run.
    output = trial.record(interpreter, shutil.copy(HERE / "pool.py", trial.folder), trial.seconds)
    expect(output == "right\n", output)


def attach_often(trial, kind):
    if trial.engine == "signal":
        raise Inapplicable("it can't attach")
    chance, runs = random.Random(1), math.ceil(500 * trial.scale)
    with trial.target(trial.build("restless.c"), kind) as target:
        shown_ns = kernel_ns = 0
        for _ in range(runs):
            shown, counted = trial.attach(target.pid, lambda: time.sleep(chance.uniform(0, 0.02)))
            shown_ns, kernel_ns = shown_ns + shown, kernel_ns + counted
            trial.ping(target)
        trial.finish(target)
    trial.compare(shown_ns, kernel_ns, runs * 4e9 / RATE_HZ + 3 * TICK_NS * math.sqrt(runs))


def attach(trial):
    """500 times, to busy threads."""
    attach_often(trial, "steady")


def attach_restless(trial):
    """500 times, to a target that makes threads, forks, and execs from a thread, all the while."""
    attach_often(trial, "execs")


def stop(trial):
    """SIGSTOP and SIGCONT at random moments. While it is stopped, the target must not run."""
    chance = random.Random(2)

    def states(pid):
        return {read_proc(f"{pid}/task/{tid}/stat").rpartition(") ")[2][:1] for tid in threads_of(pid)}

    def stop_often(process):
        trial.ping(process)
        pid = next(pid for pid in family_of(process.pid) if read_proc(f"{pid}/comm") == "restless\n")
        until = time.monotonic() + trial.seconds / 3
        while time.monotonic() < until:
            os.kill(pid, signal.SIGSTOP)
            if chance.random() < 0.2:
                await_condition(lambda: stands_still(pid), "wrong results", "the target runs on after SIGSTOP")
            time.sleep(chance.uniform(0, 0.002))
            os.kill(pid, signal.SIGCONT)
            try:
                trial.ping(process)
            except Fault as fault:
                raise Fault("left stopped", fault) if states(pid) & set("tT") else fault from None

    def stands_still(pid):
        before = [read_proc(f"{pid}/task/{tid}/schedstat") for tid in threads_of(pid)]
        time.sleep(0.02)
        after = [read_proc(f"{pid}/task/{tid}/schedstat") for tid in threads_of(pid)]
        return before == after and states(pid) <= set("tTZ")

    record_for_a_while(trial, [trial.build("restless.c"), "forks"], stop_often)


def exec_from_thread(trial):
    """A hundred times a second or so; launched, and attached."""
    command = [trial.build("restless.c"), "execs"]
    with trial.launched(*command) as process:
        keep_asking(trial, process, trial.seconds / 3)
    if trial.engine != "signal":
        record_for_a_while(trial, command, lambda process: keep_asking(trial, process, trial.seconds / 3))


def setuid(trial):
    """A shell and Python run a program that belongs to another user, who has no other files."""
    if os.geteuid() or os.statvfs(trial.folder).f_flag & os.ST_NOSUID:
        raise Inapplicable("it takes root, and a temporary folder that allows setuid")
    program = shutil.copy(trial.build("privileged.c"), trial.folder)
    os.chown(program, NOBODYS_NEIGHBOUR, NOBODYS_NEIGHBOUR)
    os.chmod(program, 0o6755)
    from_python = f"import os; sum(range(3000000)); os.execl('{program}', 'other', 'c')"
    script = f'export GIVEN=1; for i in $(seq 20); do {program} a "b $i"; /usr/bin/python3 -c "{from_python}"; done'
    output = trial.record("sh", "-c", script)
    expect(output == run(*trial.as_user("sh", "-c", script)).stdout, f"it ran otherwise: {set(output.splitlines())}")


def under_limits(trial, limits):
    """plateau may refuse to start, if it names the limit. Otherwise all must be as usual."""
    command = [trial.build("restless.c"), "forks"]

    def use(process):
        keep_asking(trial, process, trial.seconds / 30)

    def launch():
        with trial.launched(*command) as process:
            use(process)

    for limit in limits:
        trial.limits = [limit]
        for record in [launch] + [lambda: record_for_a_while(trial, command, use)] * (trial.engine != "signal"):
            try:
                record()
            except Fault as fault:
                if trial.output.exists() or "ulimit" not in trial.said():
                    raise Fault(fault.args[0], f"with {limit}: {fault.args[1]}") from None
                trial.counts["refused"] += 1


def few_files(trial):
    """From 8 open files to 256."""
    under_limits(trial, [f"--nofile={count}" for count in (8, 12, 16, 20, 24, 32, 48, 64, 256)])


def little_locked_memory(trial):
    """From none to 1 MiB."""
    under_limits(trial, [f"--memlock={size}" for size in (0, 64 << 10, 1 << 20)])


SCENARIOS = {
    "setuid": setuid,
    "files": few_files,
    "locked-memory": little_locked_memory,
    "stop": stop,
    "exec": exec_from_thread,
    "attach": attach,
    "attach-restless": attach_restless,
    "build": build,
    "server": server,
    "jvm": jvm,
    "python": python,
}
