"""The agent: what it flushes, what it forgets, and what becomes of flushes that can't be delivered."""

import itertools
import json
import os
import re
import resource
import signal
import socket
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest
from cgroups import mount_of, new_tree
from harness import (
    ROOT,
    TARGETS,
    TIMEOUT,
    Profile,
    also_signal,
    let_run,
    need,
    run,
    started,
    status_of,
    together,
    wait_until,
)
from receivers import Server, environment

pytestmark = together
# Flushes with nothing in them aren't pushed, and so are delivered even in an outage. This has waits, at no cost.
IDLE = ["--mode", "time", "--", "cat"]
NOVELTIES = [sys.executable, "-IS", TARGETS / "python" / "novelties.py"]


class Agent:
    """A running agent, and its log so far."""

    def __init__(self, process):
        self.process, self.pid, self.lines = process, process.pid, []
        self.reader = threading.Thread(target=lambda: [self.lines.append(line) for line in process.stderr], daemon=True)
        self.reader.start()

    @property
    def log(self):
        return "".join(self.lines)

    def said(self, fate, destination=""):
        """The fields of each such line. One that SIGKILL has cut doesn't count."""
        lines = [line for line in self.lines if line.startswith(f"plateau: {fate} flush=") and line.endswith("\n")]
        rows = [dict(word.split("=", 1) for word in line.split()[2:]) for line in lines]
        return [row for row in rows if destination in row.get("destination", "")]

    def await_spooled(self, count):
        wait_until(lambda: self.log.count("in=spool\n") >= count or time.sleep(0.02), "flushes are spooled")

    def await_more(self, count, fate="finished", destination=""):
        wanted = len(self.said(fate, destination)) + count
        wait_until(lambda: len(self.said(fate, destination)) >= wanted or time.sleep(0.02), f"more are {fate}")

    def undelivered(self):
        return len(self.said("finished")) - len(self.said("delivered", "otlp"))

    def end(self, by=None, status=0):
        """By a signal, or else by the end of its command's input."""
        if by:
            self.process.send_signal(by)
        self.process.stdin.close()
        assert self.process.wait(TIMEOUT) == status, self.log
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.reader.join(TIMEOUT)
        return self


@pytest.fixture
def start(plateau, folder):
    with ExitStack() as stack:

        def start(*arguments, flush=0.05, prefix=(), **variables):
            command = [*prefix, plateau, "agent", "--verbose", "--flush", flush, *arguments]
            settings = environment(XDG_STATE_HOME=str(folder / "state"), no_proxy="*", **variables)
            agent = Agent(stack.enter_context(started(*command, env=settings)))
            stack.callback(agent.process.stdin.close)
            wait_until(lambda: "profiling with" in agent.log or agent.process.poll() is not None, "the agent starts")
            return agent

        yield start


class Receiver(Server):
    """Answers with `status`, once `may_answer` is set, and keeps what it has taken."""

    def __init__(self):
        super().__init__()
        self.push, self.status, self.taken, self.may_answer = f"otlp+{self.url}", 200, [], threading.Event()
        self.favoured = "nobody"
        self.may_answer.set()

    def answer(self, request):
        self.may_answer.wait(TIMEOUT)
        status = 200 if request.headers["Authorization"] == self.favoured else self.status
        if status == 200:
            self.taken.append(request.body)
        return status, {}, b""

    def handle_error(self, *_):
        """Agents are killed in the middle of requests."""

    def samples(self, plateau):
        for number, body in enumerate(self.taken):
            Path(f"{number}.otlp").write_bytes(body)
        top = run(plateau, "top", "--json", "--metric", "samples", *Path().glob("*.otlp"))
        return json.loads(top.stdout)["total"]


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
        server.may_answer.set()


@pytest.fixture
def busy(build_once):
    """A command that is a little busy until its input ends."""
    return ["sh", "-c", '"$0" 0.1 >/dev/null; exec cat', build_once("shares.c")]


def total(rows, field="samples"):
    return sum(int(row[field]) for row in rows)


def with_values(flushes):
    return [flush for flush in flushes if int(flush.get("wall", flush["cpu"]))]


def ids(rows):
    return sorted(row["flush"] for row in rows)


def stored(plateau, *options):
    run(plateau, "query", "--store", "store.db", *options, "-o", "stored.plateau")
    return Profile(plateau, "stored.plateau")


def spooled(folder="spool"):
    return sorted(Path(folder).glob("*.flush"))


@also_signal
def test_flushes_add_up_to_the_run(start, recorder, plateau, build_once, cpu_of):
    prefix = [recorder.confine, *recorder.restrictions, "--"]
    command = [cpu_of, build_once("shares.c"), 0.5]
    agent = start("--store", "store.db", "-F", 997, "--", *command, prefix=prefix).end()
    assert f"with the {recorder.engine} engine" in agent.log
    flushes, profile = agent.said("finished"), stored(plateau)
    flushes.sort(key=lambda flush: int(flush["start_unix_ns"]))
    assert len(set(ids(flushes))) == len(flushes) > 1 and ids(agent.said("delivered")) == ids(flushes)
    for earlier, later in itertools.pairwise(flushes):
        assert int(later["start_unix_ns"]) == int(earlier["start_unix_ns"]) + int(earlier["duration_ns"])
    assert (profile.samples, profile.top()["total"]) == (total(flushes), total(flushes, "cpu"))
    assert total(flushes, "cpu") == pytest.approx(int(re.search(r"kernel_cpu_ns=(\d+)", agent.log)[1]), rel=0.2)
    assert profile.count("main", "half") > 0 and profile.hottest_line("half")[0] == "shares.c"
    assert f"store.db: delivered {len(flushes)} flushes and {total(flushes)} samples\n" in agent.log
    assert not list(Path().glob("state/plateau/*"))


def test_labels(start, plateau, build_once):
    program = build_once("shares.c", "-Wl,--build-id=0x0123456789abcdef00")
    start("--store", "store.db", "--", program, 0).end()
    options = ["--label", "zone=a", "--label", "zone=b=c", "--label", "host=", "--label", "service=shop"]
    agent = start("--store", "store.db", *options, "--", program, 0).end()
    assert ": service=shop version=0123456789ab zone=b=c\n" in agent.log
    for labels in ["service=shares", f"host={socket.gethostname()}", "version=0123456789ab"], ["zone=b=c"]:
        stored(plateau, *(word for label in labels for word in ("--label", label)))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--store s.db -- false", 1, "delivered"),
        ("--store s.db -- ./absent", 127, "can't run ./absent"),
        ("--store s.db -- /dev/null", 126, "can't run /dev/null"),
        ("--store absent/s.db -- true", 125, "absent/s.db"),
        ("--store s.db --spool . -- true", 125, "other users can write to ."),
        ("--store s.db -p 2147483647", 1, "no process"),
        ("-- true", 2, "--store or --push"),
        ("--store s.db", 2, "give a command"),
        ("--store s.db --store ./s.db -- true", 2, "twice"),
        ("--store s.db --label zone -- true", 2, "KEY=VALUE"),
        ("--store s.db --flush 0 -- true", 2, "--flush"),
        ("--store s.db --spool-size 3X -- true", 2, "a size such as"),
        ("--store s.db --keep-size -1 -- true", 2, "a size such as"),
        ("--store s.db --mode calls -- true", 2, "cpu, time or heap"),
        ("--push ftp://user:secret@127.0.0.1/ -- true", 2, "--push"),
    ],
)
def test_exit_status(plateau, folder, arguments, status, words):
    done = run(plateau, "agent", *arguments.split(), status=status, env=environment(XDG_STATE_HOME=str(folder)))
    assert words in done.stderr and "secret" not in done.stderr


@pytest.mark.parametrize("how", ["pid", "cgroup", "command"])
def test_sigterm_makes_a_last_flush(start, plateau, build_once, how):
    command = [build_once("shares.c"), TIMEOUT]
    with ExitStack() as stack:
        if how == "command":
            agent = start("--store", "store.db", "--", "sh", "-c", 'echo $$; exec "$@"', "sh", *command, flush=3600)
            pid = int(agent.process.stdout.readline())
        else:
            tree = how == "cgroup" and stack.enter_context(new_tree(mount_of("cgroup2", "rw")))
            target = stack.enter_context(started(*command))
            pid = target.pid
            assert target.stdout.readline() == "ready\n"
            if tree:
                (tree / "in" / "cgroup.procs").write_text(str(pid))
            agent = start("--store", "store.db", *(["--cgroup", tree / "in"] if tree else ["-p", pid]), flush=3600)
        let_run(pid, 0.3)
        agent.end(signal.SIGTERM, status=128 + signal.SIGTERM if how == "command" else 0)
        assert status_of(pid, "State") == (None if how == "command" else "R")
    [flush] = agent.said("finished")
    service = {"pid": "shares", "cgroup": "in", "command": "sh"}[how]
    assert stored(plateau, "--label", f"service={service}").samples == int(flush["samples"]) >= 3


def test_an_outage_and_sigkill_lose_and_double_nothing(start, plateau, receiver, busy):
    receiver.status = 503
    options = ["--store", "store.db", "--push", receiver.push, "-F", 997, "--", *busy]
    first = start(*options)
    wait_until(lambda: total(first.said("finished")) > 10, "flushes finish")
    first.await_spooled(8)
    first.await_more(1, "delivered", "store.db")
    first.end(signal.SIGKILL, status=-signal.SIGKILL)
    assert first.log.count(f"can't deliver to {receiver.push}") == 1 and not receiver.taken
    [spool] = Path().glob("state/plateau/*")
    assert spool.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in spooled(spool)} == {0o600}

    second = start(*options, PLATEAU_OTLP_TOKEN="second")
    second.await_more(1)
    receiver.favoured = "Bearer second"  # The first one's last request may yet be read.
    wait_until(lambda: not spooled(spool), "the spool is empty")
    pushed = second.end().said("delivered", "otlp")
    assert len(set(ids(pushed))) == len(pushed) and len(set(receiver.taken)) == len(receiver.taken)
    assert set(ids(pushed)) >= set(ids(with_values(first.said("finished") + second.said("finished"))))
    assert receiver.samples(plateau) == total(pushed)
    assert stored(plateau).samples >= total(first.said("finished") + second.said("finished"))
    assert "dropped" not in first.log + second.log and not spool.exists()


def test_a_silent_destination_holds_up_nothing(start, receiver):
    receiver.may_answer.clear()
    agent = start("--store", "store.db", "--push", receiver.push, "--spool", "spool", *IDLE, flush=0.2)
    agent.await_spooled(2)
    flushes = agent.end().said("finished")
    assert {flush["in"] for flush in with_values(flushes)} == {"spool"}
    assert ids(agent.said("delivered", "store.db")) == ids(flushes) and len(spooled()) == agent.undelivered()
    assert f"left {len(spooled())} flushes in spool for the next run" in agent.log


def test_a_full_spool_drops_the_oldest_and_says_so(start, receiver, busy):
    receiver.status = 503
    agent = start("--push", receiver.push, "--spool", "spool", "--spool-size", "20k", "--mode", "time", "--", *busy)
    agent.await_more(4, "dropped")
    assert sum(path.stat().st_size for path in spooled()) <= 20 << 10
    flushes, dropped = agent.end().said("finished"), agent.said("dropped")
    left = [path.name.split("-")[1] for path in spooled()]
    assert 1 < len(left) <= 5 and left[-1] == flushes[-1]["flush"]
    assert sorted(left + ids(dropped + agent.said("delivered"))) == ids(flushes) and not receiver.taken
    assert agent.log.count("the spool is full") == 1
    assert f"dropped {len(dropped)} flushes and {total(dropped)} samples; left {len(left)} flushes" in agent.log


@pytest.mark.parametrize("recovers", ["disk", "destination", "neither"])
def test_flushes_wait_in_memory_while_the_disk_is_full(start, receiver, recovers):
    agent = start("--push", receiver.push, "--spool", "spool", *IDLE)
    limits = resource.prlimit(agent.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(agent.pid, resource.RLIMIT_FSIZE, (10, limits[1]))
    receiver.status = 503
    wait_until(lambda: "can't write to the spool" in agent.log, "the spool fails")
    if recovers == "disk":
        resource.prlimit(agent.pid, resource.RLIMIT_FSIZE, limits)
    if recovers == "destination":
        receiver.status = 200
    if recovers != "neither":
        agent.await_more(3)
    flushes, dropped = agent.end().said("finished"), agent.said("dropped")
    assert bool(dropped) == (recovers == "neither") == ("the spool can't take them" in agent.log)
    assert len(flushes) == len(agent.said("delivered")) + len(os.listdir("spool"))
    assert not set(ids(flushes)) & set(ids(dropped))
    flushes.sort(key=lambda flush: int(flush["start_unix_ns"]))
    span = flushes and int(flushes[-1]["start_unix_ns"]) - int(flushes[0]["start_unix_ns"])
    assert recovers == "neither" or span == total(flushes[:-1], "duration_ns")


def test_refusals_are_dropped_and_pauses_are_kept(start, receiver):
    receiver.script = [(400, {}, b""), (429, {"Retry-After": 1}, b""), *[(503, {}, b"")] * 4]
    agent = start("--push", receiver.push, *IDLE, flush=0.2)
    wait_until(lambda: receiver.taken, "one is taken")
    agent.end()
    pauses = [later - earlier for earlier, later in itertools.pairwise(receiver.times)]
    assert pauses[1] >= 1 and all(pause >= 0.025 * 2**number for number, pause in enumerate(pauses[2:6]))
    assert len(agent.said("dropped")) == 1 and re.search(r"dropped 1 flush and \d+ samples so far: .*400", agent.log)
    assert f"delivering to {receiver.push} again" in agent.log


def test_a_spool_has_one_agent_and_survives_damage(start, plateau, receiver):
    receiver.status = 503
    options = ["--push", receiver.push, "--spool", "spool", *IDLE]
    first = start(*options)
    assert "another agent is using the spool" in run(plateau, "agent", *options, status=125).stderr
    first.await_spooled(4)
    first.end()
    cut, flipped, *whole = spooled()
    cut.write_bytes(cut.read_bytes()[:-3])
    flipped.write_bytes(flipped.read_bytes().replace(b"service", b"servicE"))
    Path("spool/notes.flush").write_text("not ours")

    other = start("--store", "store.db", "--spool", "spool", "--", "true").end()
    assert f"holds {len(whole) + 2} flushes for destinations that this agent doesn't have" in other.log
    receiver.status = 200
    second = start(*options).end()
    assert ids(second.said("dropped")) == sorted(path.name.split("-")[1] for path in (cut, flipped))
    assert len(second.said("delivered")) == len(whole) + len(second.said("finished"))
    assert os.listdir("spool") == ["notes.flush"]


def test_agents_get_a_spool_each_by_default(start, receiver):
    receiver.status = 503
    agents = [start("--push", receiver.push, *IDLE) for _ in range(2)]
    for agent in agents:
        agent.await_spooled(1)
    counts = [agent.end().undelivered() for agent in agents]
    assert sorted(len(spooled(spool)) for spool in Path().glob("state/plateau/*")) == sorted(counts)


def test_credentials_go_only_to_their_server(start, receiver):
    receiver.status = 503
    secrets = {"PLATEAU_OTLP_TOKEN": "hush-1", "PLATEAU_PYROSCOPE_PASSWORD_FILE": "hush-2", "ORDINARY": "passed"}
    url = f"{receiver.push}/v1development/profiles?key=hush-3"
    command = ["--mode", "time", "--", "sh", "-c", "env; cat"]
    agent = start("--store", "store.db", "--push", url, "--spool", "spool", *command, **secrets)
    wait_until(lambda: receiver.requests, "it pushes")
    inherited = agent.end().process.stdout.read()
    assert receiver.requests[0][1]["Authorization"] == "Bearer hush-1" and "ORDINARY=passed" in inherited
    assert "hush" not in inherited + agent.log
    assert spooled() and not any(b"hush" in path.read_bytes() for path in [*spooled(), Path("store.db")])


@contextmanager
def symbol_server(contents):
    """It answers once the event is set."""

    def do_get(request):
        server.may_answer.wait(TIMEOUT)
        found = contents.get(request.path)
        request.send_response(200 if found else 404)
        request.send_header("Content-Length", len(found or b""))
        request.end_headers()
        request.wfile.write(found or b"")

    with Receiver() as server:
        server.RequestHandlerClass = type("Handler", (server.RequestHandlerClass,), {"do_GET": do_get})
        server.may_answer.clear()
        yield server
        server.may_answer.set()


def test_samples_wait_for_slow_names_and_flushes_do_not(start, plateau, build_once, folder):
    program = build_once("hot_main.c", "hot.c", "-Wl,--build-id=0x0123456789abcdef")
    run(need("strip"), program, "-o", "app")
    with symbol_server({"/buildid/0123456789abcdef/debuginfo": program.read_bytes()}) as server:
        settings = {"DEBUGINFOD_URLS": server.url, "DEBUGINFOD_CACHE_PATH": str(folder / "cache")}
        command = ["sh", "-c", "./app 0.3; echo ended; cat"]
        agent = start("--store", "store.db", "-F", 997, "--", *command, **settings)
        assert [agent.process.stdout.readline() for _ in range(2)] == ["ready\n", "ended\n"]
        agent.await_more(3)
        early = total(agent.said("finished"))
        server.may_answer.set()
        wait_until(lambda: total(agent.said("finished")) > early + 30, "the samples follow")
        agent.end()
    profile = stored(plateau)
    assert profile.count("main", "hot") > 30 > early and not any("app+" in name for name in profile.shares())


def test_large_compressed_debug_information_is_left_out(start, plateau, build_once):
    program = build_once("shares.c", "-gz")
    for limit, has_lines in ("100", False), ("0", True):
        options = ["--store", "store.db", "--label", f"limit={limit}", "--unpack-limit", limit, "-F", 997]
        agent = start(*options, "--", program, 0.1).end()
        rows = stored(plateau, "--label", f"limit={limit}").top("--by", "line")["rows"]
        assert {bool(row["line"]) for row in rows if row["name"] == "half"} == {has_lines}
        assert ("shares: leaving out lines" in agent.log) != has_lines


def test_what_is_said_of_every_program_does_not_flood_the_log(start, build_once):
    agent = start("--store", "store.db", "--unpack-limit", 1, "-F", 997, "--", build_once("churn.c", "-gz"))
    assert agent.process.stdout.read(100) == "." * 100
    assert agent.end().log.count("leaving out lines") <= 30 and re.search(r"left out \d+ more lines", agent.log)


def files_held(pid):
    found = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found.append(os.readlink(descriptor))
    return "\n".join(found) + Path(f"/proc/{pid}/maps").read_text()


def test_programs_that_have_ended_are_forgotten(start, plateau, build_once):
    command = ["sh", "-c", '"$0"; echo ended; cat', build_once("churn.c")]
    agent = start("--store", "store.db", "-F", 997, "--", *command, flush=0.02)
    assert agent.process.stdout.read(80) == "." * 80
    agent.process.stdin.write("\n")
    agent.process.stdin.flush()
    assert agent.process.stdout.readline().endswith("ended\n")
    wait_until(lambda: "/life-" not in files_held(agent.pid), "their files are closed")
    agent.end()
    # Their ids have been used many times over.
    profile = stored(plateau)
    rows = profile.top()["rows"]
    modules = {Path(row["module"]).name for row in rows if row["name"] == "short_life"}
    assert len(modules) > 10 and all(name.startswith("life-") for name in modules)
    for module in sorted(modules)[::8]:
        own = profile.top("--thread", f"^{module}$")["rows"]
        assert {Path(row["module"]).name for row in own if row["name"] == "short_life"} == {module}


def test_names_stay_right_while_old_ones_are_forgotten(start, plateau):
    """It takes the sites through a renewal, and the frames through a rebuilding, with a thread asleep throughout."""
    agent = start("--store", "store.db", "--mode", "time", "-F", 997, "--", *NOVELTIES, 0, flush=0.004)
    assert agent.process.stdout.read(120) == "." * 120
    wait_until(lambda: total(agent.said("finished"), "duration_ns") > 1.3e9 or time.sleep(0.05), "it has grown old")
    agent.await_more(20)
    agent.end()
    profile, chains = stored(plateau), set()
    for stack in profile.stacks():
        links = [match.groups() for name in stack if (match := re.fullmatch(r"f(\d+x\d+)_(\d+)", name))]
        assert links == [(links[0][0], str(99 - depth)) for depth in range(len(links))]
        chains.update(chain for chain, _ in links[:1])
    assert len(chains) > 20
    waits = profile.ask("convert", "--to", "folded", "--metric", "wait", "--idle").splitlines()
    sleeps = [line for line in waits if "asleep" in line]
    assert sleeps and not any(re.search(r";f\d+x", line) for line in sleeps)
    assert sum(int(line.split()[-1]) for line in sleeps) > 0.5 * profile.info["duration_ns"]


def test_heap_mode_gives_what_was_allocated_and_what_is_in_use(start, plateau, build_once):
    agent = start("--store", "store.db", "--mode", "heap", "--heap-interval", 1, "--", build_once("hoard.c"))

    def is_steady_at(blocks):
        """Two flushes that allocate nothing both give the blocks, and stdio's few."""
        last = [(int(flush["alloc_space"]), int(flush["inuse_objects"])) for flush in agent.said("finished")[-2:]]
        return len(last) == 2 and all(not allocated and blocks <= in_use <= blocks + 5 for allocated, in_use in last)

    for count, blocks in (100, 100), (50, 150):
        print(count, file=agent.process.stdin, flush=True)
        assert agent.process.stdout.readline() == "done\n"
        wait_until(partial(is_steady_at, blocks), f"{blocks} blocks are in use")
    agent.end()
    profile = stored(plateau)
    allocated = {row["name"]: row["total"] for row in profile.top("--metric", "alloc_space")["rows"]}
    assert (allocated["keep"], allocated["borrow"]) == (150000, 150000)
    assert "borrow" not in {row["name"] for row in profile.top("--metric", "inuse_space")["rows"]}


def test_the_examples_use_options_that_exist(plateau):
    text = "".join(path.read_text() for path in (ROOT / "examples").glob("plateau-*"))
    options = re.findall(r" (--[a-z-]+)", text)
    known = run(plateau, "agent", "--help").stdout
    assert options and all(f"{option} " in known for option in options)
