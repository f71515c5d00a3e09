"""The target behaves as it would without plateau, whatever happens to plateau."""

import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    TIMEOUT,
    alone,
    also_signal,
    cpu_ns_of,
    let_run,
    margin,
    run,
    started,
    status_of,
    together,
    wait_until,
)

pytestmark = together


@alone  # Beside other work, a thread can miss the ticks that drive the signal engine, and leave its end unsampled.
@also_signal
@pytest.mark.parametrize(
    ("ending", "status"), [("crash", 128 + signal.SIGSEGV), ("_exit", 42), ("kill", 128 + signal.SIGKILL)]
)
def test_abrupt_ends(recorder, build, ending, status):
    profile = recorder.record(build("shares.c"), 0.25, ending, status=status)
    profile.assert_whole()
    assert profile.info["complete"]
    assert profile.info["cpu_ns"] - profile.info["not_sampled_ns"] > 0.27e9


@also_signal
def test_locks_are_never_in_the_way(recorder, build):
    profile = recorder.record(build("stress.cpp"), build("hot.c", "-shared", "-fPIC"), options=["-F", "20000"])
    assert profile.done.stdout == "finished\n"
    assert profile.samples > 100


@also_signal
@pytest.mark.parametrize("kind", ["short-waits", "handled-signal", "big-reads", "big-writes", "broken-pipe"])
def test_system_calls_end_as_they_should(recorder, build_once, kind):
    recorder.record(build_once("syscalls.c"), kind, options=["-F", "5000"])  # The program does the checking.


def test_a_write_that_outlives_the_recording(recorder, build_once):
    with started(*recorder.command("--", build_once("syscalls.c"), "outlived")) as plateau:
        assert plateau.wait(TIMEOUT) == 0
        assert len(plateau.stdout.read()) == 4 << 20


def test_ctrl_z_never_freezes_an_attached_target(recorder, build_once):
    with started(*recorder.target(build_once("hot_main.c", "hot.c"), 0.2, "wait")) as target:
        target.stdout.readline()
        # In a session of its own, the kernel would discard the signal.
        with started(*recorder.command("-p", target.pid), start_new_session=False, preexec_fn=os.setpgrp) as plateau:
            recorder.wait_until_recording()
            plateau.send_signal(signal.SIGTSTP)
            print(file=target.stdin, flush=True)
            assert plateau.wait(TIMEOUT) == 0


@alone
@also_signal
def test_ignored_signals_leave_a_timeout_alone(recorder, build_once):
    waits = [float(word) for word in recorder.record(build_once("syscalls.c"), "ignored-signals").done.stdout.split()]
    # Starting over at each signal would take more than 0.7 s. The program checks that neither is short.
    assert len(waits) == 2 and max(waits) < 0.5, waits


def test_streams_and_surroundings_are_the_commands_own(recorder):
    script = (
        "cat; echo err >&2; ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; umask; env | sort"
    )

    def surroundings():
        resource.setrlimit(resource.RLIMIT_NOFILE, (512, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

    bare = run(*recorder.target("sh", "-c", script), input="in\n", preexec_fn=surroundings)
    recorded = recorder.record("sh", "-c", script, input="in\n", preexec_fn=surroundings).done
    assert recorded.stdout == bare.stdout
    assert [line for line in recorded.stderr.splitlines() if not line.startswith("plateau: ")] == ["err"]


@also_signal
def test_closed_standard_streams(recorder):
    run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", *recorder.command("--", "sh", "-c", "! test -e /proc/$$/fd/2"))
    assert recorder.profile().info["complete"]


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to-plateau", "to-the-group"])
def test_a_signal_arrives_once(recorder, build_once, send):
    with started(*recorder.command("--", build_once("signals.c"))) as plateau:
        target = int(plateau.stdout.readline().split()[1])
        send(plateau.pid, signal.SIGINT)
        assert plateau.stdout.readline() == "interrupt\n"
        let_run(target, 0.2)  # Time for a second one to arrive.
        send(plateau.pid, signal.SIGTERM)
        assert plateau.communicate(timeout=TIMEOUT)[0] == ""
        assert plateau.returncode == 3
    assert recorder.profile().info["complete"]


def test_stopping_and_continuing_the_target_alone(recorder, build_once):
    with started(*recorder.command("--", build_once("signals.c"))) as plateau:
        target = int(plateau.stdout.readline().split()[1])
        os.kill(target, signal.SIGSTOP)
        wait_until(
            lambda: (before := cpu_ns_of(target), time.sleep(0.2), cpu_ns_of(target) == before)[-1], "it stays stopped"
        )
        os.kill(target, signal.SIGCONT)
        assert plateau.stdout.readline() == "continued\n"
        os.kill(target, signal.SIGTERM)
        assert plateau.wait(TIMEOUT) == 3


def assert_runs_free(pid):
    tasks = [int(task) for task in os.listdir(f"/proc/{pid}/task")]
    wait_until(
        lambda: all(status_of(task, "State") in "RS" and status_of(task, "TracerPid") == "0" for task in tasks),
        "it runs free",
    )


def test_recorder_is_interrupted_or_killed_at_any_moment(recorder, build):
    """200 times: half attached to one long-lived program, and half as the parent of a new one."""
    chance = random.Random(2)
    program = build("threads.c")
    with started(*recorder.target(program, 2, 1000)) as target:
        target.stdout.readline()
        for _ in range(100):
            recorder.output.unlink(missing_ok=True)
            ending = chance.choice([signal.SIGINT, signal.SIGKILL])
            with started(*recorder.command("-F", 5000, "-p", target.pid)) as plateau:
                if chance.random() < 0.8:
                    recorder.wait_until_recording()
                time.sleep(chance.uniform(0, 0.02))
                began = recorder.output.exists()
                plateau.send_signal(ending)
                status = plateau.wait(TIMEOUT)
            assert_runs_free(target.pid)
            if recorder.output.exists():
                complete = recorder.profile().info["complete"]
                assert ending == signal.SIGKILL or not began or (complete and status == 0)

    for _ in range(100):
        ending = chance.choice([signal.SIGINT, signal.SIGKILL])
        with started(*recorder.command("-F", 5000, "--", "sh", "-c", f"echo $$; exec {program} 2 1000")) as plateau:
            pid = int(plateau.stdout.readline())
            time.sleep(chance.uniform(0, 0.02))
            plateau.send_signal(ending)
            assert plateau.wait(TIMEOUT) == (128 + ending if ending == signal.SIGINT else -ending)
            assert recorder.profile().info["complete"] == (ending == signal.SIGINT)
            if ending == signal.SIGKILL:
                assert_runs_free(pid)


@also_signal
def test_sigkill_loses_at_most_a_second(recorder, build_once):
    with started(*recorder.command("--", build_once("shares.c"), 1000)) as plateau:
        plateau.stdout.readline()
        began = time.monotonic()
        time.sleep(2.3)
        ran = time.monotonic() - began
        plateau.kill()
        plateau.wait()
    profile = recorder.profile()
    assert not profile.info["complete"]
    assert profile.info["duration_ns"] / 1e9 >= ran - 1
    cut_round = 0.025e9 / profile.info["cpu_ns"]  # A round takes 0.1 s, and begins with this function.
    assert profile.shares()["half"] == pytest.approx(0.5, abs=cut_round + margin(0.5, profile.samples))


def test_attach_takes_threads_and_children_and_then_lets_go(any_recorder, build_once):
    if Path("/proc/sys/kernel/yama").exists() and os.geteuid():
        pytest.skip("Yama allows no attaching to a process's children")
    script = f"{build_once('threads.c')} 2 1000 & read line; {build_once('shares.c')} 1000"
    with started(*any_recorder.target("sh", "-c", script)) as target:
        target.stdout.readline()
        with started(*any_recorder.command("-p", target.pid)) as plateau:
            any_recorder.wait_until_recording()
            print(file=target.stdin, flush=True)
            any_recorder.wait_until_recorded(lambda so_far: so_far.count("half") >= 100, "the new child is sampled")
            plateau.send_signal(signal.SIGINT)
            assert plateau.wait(TIMEOUT) == 0
        assert_runs_free(target.pid)
    profile = any_recorder.profile()
    profile.assert_whole()
    assert (profile.info["processes"], profile.info["threads"]) == (3, 5)
    assert min(profile.shares()[name] for name in ("worker_0", "worker_1", "half")) > 0.05


def test_duration_ends_the_recording_of_an_attached_target(any_recorder):
    with started(*any_recorder.target("sh", "-c", "echo; read line")) as target:
        target.stdout.readline()
        run(*any_recorder.command("-p", target.pid, "-d", 1))
        assert_runs_free(target.pid)
    assert 1e9 <= any_recorder.profile().info["duration_ns"] < 2e9


@also_signal
def test_duration_ends_the_recording_and_not_the_command(recorder):
    with started(*recorder.command("-d", 0.2, "--", "sh", "-c", "echo $$; read line; exit 5")) as plateau:
        pid = int(plateau.stdout.readline())
        recorder.wait_until_recorded(lambda so_far: so_far.info["complete"], "the profile is complete")
        assert_runs_free(pid)
        plateau.communicate("\n", TIMEOUT)
        assert plateau.returncode == 5


@also_signal
def test_a_daemon_outlives_the_recording(recorder, build_once):
    script = f"{build_once('shares.c')} 1000 >/dev/null 2>&1 & echo $!"
    with started(*recorder.command("--", "sh", "-c", script), stderr=subprocess.DEVNULL) as plateau:
        daemon = int(plateau.stdout.readline())
        assert plateau.wait(TIMEOUT) == 0
        assert_runs_free(daemon)
