"""Waiting time, as an ordinary user, under each engine."""

import json
import os
import re
import signal
import time
from collections import Counter
from pathlib import Path

import pytest
from cgroups import mount_with_cpu_quota, new_tree
from harness import TIMEOUT, margin, need, run, started, status_of, together, wait_until


@pytest.fixture(params=["unprivileged_perf", "ptrace", "signal"])
def engine(request):
    return request.getfixturevalue(f"{request.param}_recorder")


@pytest.fixture
def waits(build_once):
    return build_once("waits.c")


def totals(profile, metric, *options):
    """Nanoseconds under each function."""
    times = Counter()
    for row in profile.top("--metric", metric, *options)["rows"]:
        times[row["name"]] += row["total"]
    return times


def stacks(profile, metric, *options):
    lines = profile.ask("convert", "--to", "folded", "--metric", metric, *options)
    return Counter({stack: int(time) for stack, time in (line.rsplit(" ", 1) for line in lines.splitlines())})


def report(profile, *options):
    return json.loads(profile.ask("waits", "--json", "-n", "0", *options))


def unqueued(profile, metric):
    """Nanoseconds under each function, less those spent waiting for a CPU: as the targets time their parts."""
    times = Counter()
    for stack, time_ns in stacks(profile, metric, "--reasons").items():
        if ";[runnable" not in stack:
            times.update(dict.fromkeys(stack.split(";"), time_ns))
    return times


def default_top(profile):
    return json.loads(profile.ask("top", "--json"))


def largest_row(profile, function, reason=None):
    rows = [row for row in report(profile)["rows"] if row["name"] == function]
    return next(row for row in rows if (row["reason"] == reason if reason else row["reason"] != "runnable"))


def told(profile):
    """What the target measured, added up by name."""
    times = Counter()
    for name, time_ns in re.findall(r"(\w+)=(\d+)", profile.done.stdout):
        times[name] += int(time_ns)
    return times


@pytest.mark.parametrize(("rounds", "unit_us"), [(1, 150000), (40, 4300)])
def test_known_shares_come_out_within_three_points(engine, waits, rounds, unit_us):
    profile = engine.record(waits, "mix", rounds, unit_us)
    truth, wall, parts = told(profile), totals(profile, "wall"), unqueued(profile, "wall")
    assert wall["mix"] == pytest.approx(truth.pop("elapsed"), rel=0.05)
    for name, time_ns in truth.items():
        assert parts[name] / parts["mix"] == pytest.approx(time_ns / truth.total(), abs=0.03), name
    assert wall["mix"] == totals(profile, "cpu")["mix"] + totals(profile, "wait")["mix"]
    assert profile.info["truncated_wait_ns"] == 0
    assert default_top(profile)["metric"] == "wall"

    reasons = {name: largest_row(profile, name) for name in ("nap", "take_lock", "await_reply")}
    assert [(row["reason"], row["syscall"]) for row in reasons.values()] == [
        ("sleep", "clock_nanosleep"),
        ("lock", "futex"),
        ("network", "read"),
    ]
    holder = reasons["take_lock"]["holders"][0]
    assert (holder["thread"], holder["doing"][0]["name"]) == ("partner", "doze_with_lock")


def test_waits_far_shorter_than_the_sampling_period_keep_their_shares(engine, waits):
    profile = engine.record(waits, "mix", 1200, 70)
    truth, wall = told(profile), unqueued(profile, "wall")
    # Some end while they are being read, and have no stack.
    assert totals(profile, "wall")["mix"] > 0.75 * truth.pop("elapsed")
    parts = sum(wall[name] for name in truth)  # Much of the rest is the target reading its clocks.
    for name in ("nap", "take_lock"):
        share = truth[name] / truth.total()
        assert wall[name] / parts == pytest.approx(share, abs=0.03 + margin(share, parts / 1e6))
    for stack in stacks(profile, "wait", "--reasons"):  # A torn read would pair one wait's stack with another's reason.
        assert not re.search(r";nap;.*\[(lock|network)|;take_lock;.*\[(sleep|network)", stack)


@together
def test_each_kind_of_wait_has_its_reason(engine, waits):
    profile = engine.record(waits, "kinds")
    found = {(row["name"], row["reason"], row["syscall"]): row["time"] for row in report(profile)["rows"]}
    for kind in [
        ("read_pipe", "pipe", "read"),
        ("wait_for_child", "child", "wait4"),
        ("join_thread", "child", "futex"),
        ("poll_nothing", "sleep", "poll"),
        ("poll_socket", "network", "poll"),
        ("select_pipe", "pipe", "pselect6"),
        ("epoll_socket", "network", "epoll_wait"),
        ("lock_file", "lock", "flock"),
    ]:
        assert found.get(kind, 0) > 0.6 * told(profile)[kind[0]], (kind, found)
    # A file system in memory never makes fsync wait.
    assert {reason for name, reason, _ in found if name == "sync_file"} <= {"disk", "runnable"}
    assert ("sync_file", "disk", "fsync") in found or totals(profile, "wait")["sync_file"] < 100e6


def test_a_wait_that_is_seen_before_the_thread_leaves_its_cpu_gets_its_reason(perf_recorder, waits):
    rows = report(perf_recorder.record(waits, "brood", 1200))["rows"]
    times = {reason: sum(row["time"] for row in rows if row["reason"] == reason) for reason in ("other", "child")}
    assert times["other"] < 0.1 * times["child"], rows


@together
@pytest.mark.parametrize("flags", [["-O0"], ["-fno-omit-frame-pointer", "-fstack-clash-protection"]])
def test_a_blocked_thread_shows_no_frame_pointer_and_its_stack_is_still_right(ptrace_recorder, build, flags):
    found = stacks(ptrace_recorder.record(build("waits.c", *flags), "frames"), "wait")
    found = {re.sub(r"^_start;.*;main;", "", stack) for stack, time_ns in found.items() if time_ns > 30e6}
    # A frame of varying size that was called by pointer, and holds remains of other calls, can't be told from those.
    found.discard("[truncated];variable_frame;poll")
    assert found == {f"frames;{name};poll" for name in ("variable_frame", "fixed_frame", "aligned_frame")}


def test_the_holder_is_blamed_only_for_what_it_does_with_the_lock(engine, waits):
    profile = engine.record(waits, "holder", 30, 12000)
    assert largest_row(profile, "take_lock")["holders"][0]["thread"] == "hog"
    held = totals(profile, "held")
    assert held["work_with_lock"] > 0.7 * largest_row(profile, "take_lock")["time"]
    assert not held["work_without_lock"]
    text = run(engine.plateau, "waits", engine.output).stdout
    assert re.search(r"take_lock \(waits.c:\d+\) > pthread_mutex_lock\n +\d+% held by hog .*\n +\d+% compute", text)


@pytest.mark.parametrize("name", ["unprivileged_perf", "ptrace"])
def test_a_holder_is_caught_in_critical_sections_shorter_than_the_period(request, waits, name):
    held = totals(request.getfixturevalue(f"{name}_recorder").record(waits, "holder", 2500, 150), "held")
    assert held["work_with_lock"] > 50e6
    assert not held["work_without_lock"]


@together
def test_a_holder_in_another_pid_namespace_is_named(ptrace_recorder, waits):
    if run(*ptrace_recorder.target(need("unshare"), "-Urpf", "true"), status=None).returncode:
        pytest.skip("this user may not make namespaces")
    profile = ptrace_recorder.record("unshare", "-Urpf", waits, "mix", 2, 20000)
    assert largest_row(profile, "take_lock")["holders"][0]["doing"][0]["name"] == "doze_with_lock"


@together
@pytest.mark.parametrize("how", ["condition", "pipe"])
def test_500_idle_threads_do_not_bury_the_busy_one(engine, waits, how):
    profile = engine.record(waits, "pool", 500, 1.2, how)
    cpu, wall = totals(profile, "cpu"), totals(profile, "wall")
    woken = cpu["job"] + largest_row(profile, "job")["time"]
    assert cpu["busy"] == pytest.approx(1.2e9, rel=0.1)
    assert cpu["park"] < 0.02 * cpu["busy"]
    assert woken == pytest.approx(0.2e9, rel=0.5), "the one that gets a job is seen to wake"
    assert default_top(profile)["rows"][0]["name"] == "busy"
    assert not [row for row in report(profile)["rows"] if row["name"] == "park" and row["reason"] != "runnable"]

    idle = report(profile, "--metric", "idle")["rows"][0]
    assert (idle["name"], idle["threads"]) == ("park", 500)
    assert 500 * 1.1e9 < idle["time"] < 500 * profile.info["duration_ns"]
    assert totals(profile, "wall", "--idle")["park"] == wall["park"] + totals(profile, "idle")["park"]
    assert "of idle threads" in run(engine.plateau, "top", engine.output).stdout


def test_many_that_wait_in_one_place_are_not_idle_if_nothing_else_goes_on(ptrace_recorder):
    profile = ptrace_recorder.record("sh", "-c", "for i in 1 2 3 4 5; do sleep 0.4 & done; wait")
    assert profile.info["idle_ns"] == 0
    assert report(profile)["reasons"][0] == {"reason": "sleep", "time": pytest.approx(2e9, rel=0.1)}


def test_threads_that_end_before_their_turn_are_counted_and_are_no_pool(engine, waits):
    profile = engine.record(waits, "brief", 3000, 2500)
    assert profile.info["idle_ns"] == 0
    assert totals(profile, "wait")["nap"] == pytest.approx(told(profile)["nap"], rel=0.3)
    assert {row["reason"] for row in report(profile)["rows"] if row["name"] == "brief" and row["time"] > 50e6} <= {
        "child",
        "runnable",
    }


@together
def test_a_parked_thread_is_seen_to_wake_after_an_exec(ptrace_recorder, waits):
    profile = ptrace_recorder.record(waits, "pool", 20, 0.7, "pipe", "again", "pool", 20, 0.7, "pipe")
    assert totals(profile, "cpu")["job"] == pytest.approx(0.2e9, rel=0.25)


@together
def test_time_without_a_cpu_is_a_class_of_its_own(engine, waits):
    one_cpu = [need("taskset"), "-c", min(os.sched_getaffinity(0))]
    profile = engine.record(*one_cpu, waits, "rivals", 2, 0.4)
    runnable = totals(profile, "wait")["busy"] - unqueued(profile, "wait")["busy"]
    assert runnable == pytest.approx(told(profile)["queued"], rel=0.1)
    assert runnable + totals(profile, "cpu")["busy"] < 2.05 * profile.info["duration_ns"]
    assert "runnable (waiting for a CPU)" in run(engine.plateau, "top", engine.output).stdout


@together
def test_a_cpu_quota_shows_as_time_without_a_cpu(engine, waits):
    with new_tree(mount_with_cpu_quota()) as tree:
        if (tree / "cpu.cfs_quota_us").exists():
            (tree / "cpu.cfs_quota_us").write_text("25000")
        else:
            (tree / "cpu.max").write_text("25000 100000")
        with started(*engine.command("--", "sh", "-c", f"echo $$; read go; exec {waits} pool 0 0.25")) as plateau:
            (tree / "in" / "nested" / "cgroup.procs").write_text(plateau.stdout.readline())
            plateau.communicate("go\n", timeout=TIMEOUT)
    profile = engine.profile()
    assert largest_row(profile, "busy", "runnable")["time"] > 0.5e9
    assert totals(profile, "cpu")["busy"] == pytest.approx(0.25e9, rel=0.15)


@together
def test_a_loaded_server_serves_every_request(engine):
    server = [need("redis-server"), "--port", "0", "--unixsocket", "socket", "--save", ""]
    with started(*engine.command("--", *server)) as plateau:
        wait_until(lambda: run("redis-cli", "-s", "socket", "ping", status=None).stdout == "PONG\n", "redis answers")
        run(need("redis-benchmark"), "-s", "socket", "-n", 100000, "-e", "-q", "incr", "n")
        assert run("redis-cli", "-s", "socket", "get", "n").stdout == "100000\n"
        engine.wait_until_recorded(lambda so_far: totals(so_far, "wait")["epoll_wait"] > 50e6, "it is seen to wait")
        run("redis-cli", "-s", "socket", "shutdown")
        assert plateau.wait(TIMEOUT) == 0
    profile = engine.profile()
    assert profile.info["truncated"] <= 0.02 * profile.samples + 1
    assert totals(profile, "cpu")["aeMain"] > 0.7 * profile.info["cpu_ns"]
    assert ("network", "epoll_wait") in [(row["reason"], row["syscall"]) for row in report(profile)["rows"]]


def test_long_waits_return_normally_and_show_as_waiting(engine, build_once):
    profile = engine.record(build_once("timeouts.c"))
    late = [float(line) for line in profile.done.stdout.split()]
    assert len(late) == 6
    assert max(late) < 0.1
    wait = unqueued(profile, "wait")
    for index, name in enumerate(["in_epoll_wait", "in_poll", "in_nanosleep"]):
        assert wait[name] / 1e9 == pytest.approx(0.4 + sum(late[2 * index : 2 * index + 2]), abs=0.02)


@pytest.fixture(scope="module")
def unrecorded_lateness(workshop):
    return lateness(run(workshop.build("cc", "timeouts.c"), 30000))


def lateness(done):
    return [[float(word) for word in line.split()] for line in done.stdout.splitlines()]


def test_100000_short_waits_are_neither_interrupted_nor_stretched(engine, build_once, unrecorded_lateness):
    """The target itself fails at the first that is interrupted or early. A wait of 1 ms that started over would be late
    by about as much again, and a socket's by a kernel tick."""
    recorded = lateness(engine.record(build_once("timeouts.c"), 100000).done)
    assert len(recorded) == 6
    for kind, (ours, bare) in enumerate(zip(recorded, unrecorded_lateness, strict=True)):
        assert ours[50] < bare[95] + 0.0005, kind


def test_system_time_is_under_the_call_that_spent_it(engine, build_once):
    profile = engine.record(build_once("system_time.c"))
    truth, cpu = told(profile), totals(profile, "cpu")
    for name, time_ns in truth.items():
        assert cpu[name] == pytest.approx(time_ns, rel=0.25), name
    assert cpu["main"] == pytest.approx(sum(truth.values()), rel=0.05)
    in_read = sum(time_ns for stack, time_ns in stacks(profile, "cpu").items() if ";short_calls;read" in stack)
    assert in_read > 0.85 * cpu["short_calls"]


@together
def test_system_time_that_cannot_be_sampled_is_still_counted(unprivileged_perf_recorder, build_once):
    unprivileged_perf_recorder.restrictions += ("ptrace",)
    profile = unprivileged_perf_recorder.record(build_once("system_time.c"))
    assert "system time will have no stack" in profile.done.stderr
    assert profile.info["cpu_ns"] == pytest.approx(sum(told(profile).values()), rel=0.05)


@pytest.mark.parametrize("name", ["unprivileged_perf", "ptrace"])
def test_attaching_finds_a_wait_that_began_before_and_a_stop(request, name):
    recorder = request.getfixturevalue(f"{name}_recorder")
    with started(*recorder.target("sleep", "60")) as target:
        wait_until(lambda: "(sleep) S" in Path(f"/proc/{target.pid}/stat").read_text(), "it sleeps")
        with started(*recorder.command("-p", target.pid)) as plateau:
            recorder.wait_until_recording()
            for number, states in (signal.SIGSTOP, "Tt"), (signal.SIGCONT, "S"):
                time.sleep(0.3)  # This is the wait to be measured.
                target.send_signal(number)
                wait_until(lambda states=states: status_of(target.pid, "State") in states, "the signal has its effect")
            time.sleep(0.3)
            plateau.send_signal(signal.SIGINT)
            assert plateau.wait() == 0
    profile = recorder.profile()
    reasons = {row["reason"]: row["time"] for row in report(profile)["reasons"]}
    assert reasons["sleep"] > 0.55e9
    assert reasons["stopped"] > 0.25e9
    assert sum(reasons.values()) == pytest.approx(profile.info["duration_ns"], rel=0.05)


@together
def test_cpu_mode_takes_no_waits(ptrace_recorder, waits):
    profile = ptrace_recorder.record(waits, "mix", 2, 10000, options=["--mode", "cpu"])
    assert profile.info["metrics"] == ["samples", "cpu"]
    assert "holds no waiting time" in run(profile.plateau, "waits", profile.path, status=1).stderr


@together
def test_converting_keeps_idle_time(ptrace_recorder, waits):
    profile = ptrace_recorder.record(waits, "pool", 8, 0.3, "condition")
    run(profile.plateau, "convert", "--to", "plateau", "-o", "copy", profile.path)
    assert profile.info["idle_ns"] > 0
    twice = json.loads(run(profile.plateau, "info", "--json", "copy", profile.path).stdout)
    assert twice["idle_ns"] == 2 * profile.info["idle_ns"]
    assert (
        run(profile.plateau, "waits", "--idle", "copy").stdout
        == run(profile.plateau, "waits", "--idle", profile.path).stdout
    )
