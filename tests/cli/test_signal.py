"""What only the signal engine has to get right, since it runs inside the target."""

import os
import random
import re
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest
from harness import TIMEOUT, margin, need, run, started, status_of, together, wait_until

pytestmark = together

LIBRARY = "libplateau-preload.so"
SPAWN_WAYS = "execve execvp execle execlp fexecve vfork posix_spawn posix_spawnp system popen"


@pytest.fixture
def habits(build_once):
    return build_once("habits.c")


@pytest.fixture
def static_program(build_once):
    return build_once("shares.c", "-static")


@pytest.fixture
def root_recorder(signal_recorder):
    if os.geteuid():
        pytest.skip("it takes root to have two users")
    return replace(signal_recorder, restrictions=("perf_event_open", "ptrace", "process_vm_readv"))


def assert_saw_busy(profile):
    profile.assert_whole()
    assert profile.shares()["busy"] > 0.8
    assert "warning" not in profile.done.stderr


def write_script(name, interpreter):
    Path(name).write_text(f"#!{interpreter} 0.01\n")
    os.chmod(name, 0o755)
    return f"./{name}"


def has_timers(pid):
    return bool(Path(f"/proc/{pid}/timers").read_text())


def test_auto_says_why(signal_recorder):
    note = signal_recorder.record("true").done.stderr.splitlines()[0]
    assert re.search(r"using the signal engine \(perf_event_open: .*, .*ptrace.*\)", note)


@pytest.mark.parametrize(
    "habit",
    [
        "own-profiler",
        "blocks-signals",
        "resets-handlers",
        "closes-descriptors",
        "cancels-threads",
        "c11-threads",
        "small-thread",
        "small-coroutine",
        "small-signal-stack",
    ],
)
def test_habits(signal_recorder, habits, habit):
    profile = signal_recorder.record(habits, habit)  # The program checks its own side.
    assert_saw_busy(profile)
    assert not [frame for stack in profile.stacks() if "busy" in stack for frame in stack if frame.startswith("run_")]


def test_a_child_with_another_user_and_root_folder(root_recorder, habits):
    assert_saw_busy(root_recorder.record(habits, "changes-user"))


def test_every_way_to_run_a_program_with_a_cleared_environment(signal_recorder, build_once):
    shares = signal_recorder.record(build_once("spawns.c")).shares("self", "--by", "process")
    assert [way for way in SPAWN_WAYS.split() if shares[way] < 0.03] == []


def test_no_signal_survives_an_exec(signal_recorder, build_once):
    assert signal_recorder.record(build_once("spawns.c"), 600).info["processes"] == 1


def test_waits_with_masks_and_waits_for_signals(signal_recorder, build_once):
    assert signal_recorder.record(build_once("masked_waits.c"), 2000).count("compute") >= 10


def test_a_long_system_call_weighs_what_it_took(signal_recorder, habits):
    profile = signal_recorder.record(habits, "long-calls")
    in_calls = float(profile.done.stdout)
    assert profile.count("in_long_calls") < profile.count("busy")
    share = in_calls / (in_calls + 0.25)
    assert profile.shares()["in_long_calls"] == pytest.approx(share, abs=margin(share, 100))


def test_a_low_rate_keeps_no_step_with_the_program(signal_recorder, build_once):
    """With a fixed stride, every sample would find the same part of the period."""
    profile = signal_recorder.record(build_once("periodic.c"), 50, 0, 1.5, "spin", options=["-F", 50])
    expected = float(profile.done.stdout.split()[2]) * 50
    assert abs(profile.samples - expected) < 4.5 * expected**0.5
    assert min(profile.count("late"), profile.count("rest")) > 0


def test_threads_in_another_pid_namespace_get_our_ids(signal_recorder, build_once):
    unshare = [need("unshare"), "--user", "--map-root-user", "--pid", "--fork"]
    if run(*signal_recorder.target(*unshare, "true"), status=None).returncode:
        pytest.skip("this user may not make namespaces")
    script = f"{build_once('threads.c')} 2 0.15 & {build_once('threads.c')} 2 0.15; wait"
    twice = " & ".join([" ".join(unshare) + f" sh -c '{script}'"] * 2) + "; wait"
    profile = signal_recorder.record("sh", "-c", twice)
    profile.assert_whole()
    assert profile.info["threads"] == profile.info["processes"] + 8
    assert profile.shares()["worker_0"] == pytest.approx(0.5, abs=margin(0.5, profile.samples))


def test_only_the_environment_shows_it(signal_recorder, build_once):
    theirs = build_once("hot.c", "-shared", "-fPIC", name="libhot.so")
    script = "ls /proc/$$/fd; grep -E '^Sig(Blk|Ign|Pnd)' /proc/self/status; grep -c libhot /proc/self/maps; env | sort"
    env = os.environ | {"LD_PRELOAD": str(theirs)}
    bare = run(*signal_recorder.target("sh", "-c", script), env=env).stdout.splitlines()
    command = signal_recorder.command("--", "sh", "-c", script)
    at = command.index(signal_recorder.plateau)  # A sanitized plateau would refuse the preload itself.
    command[at:at] = ["env", "ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0"]
    recorded = run(*command, env=env).stdout.splitlines()
    assert {line.split("=")[0] for line in set(bare) ^ set(recorded)} == {
        "ASAN_OPTIONS",
        "LD_PRELOAD",
        "PLATEAU_RECORDER",
    }
    assert f"LD_PRELOAD={theirs}:{signal_recorder.plateau.with_name(LIBRARY)}" in recorded


def test_target_built_with_address_sanitizer(signal_recorder, workshop):
    program = workshop.build("gcc", "habits.c", "-fsanitize=address")
    assert_saw_busy(signal_recorder.record("env", "ASAN_OPTIONS=detect_leaks=0", program, "blocks-signals"))


@pytest.mark.parametrize("as_interpreter", [False, True])
def test_static_program_is_refused(signal_recorder, static_program, folder, as_interpreter):
    command = write_script("script", static_program) if as_interpreter else static_program
    done = run(*signal_recorder.command("--", command, 0.01), status=125)
    assert f"{'its interpreter ' * as_interpreter}{static_program} is statically linked" in done.stderr
    assert "link it dynamically" in done.stderr
    assert done.stdout == ""
    assert not signal_recorder.output.exists()


def test_the_loader_is_not_taken_for_a_static_program(signal_recorder, habits):
    assert_saw_busy(signal_recorder.record("/lib64/ld-linux-x86-64.so.2", habits, "none"))


def test_static_program_later_on_is_named_once(signal_recorder, static_program, cpu_of):
    script = f"{static_program} 0.2; {write_script('script', static_program)}"
    profile = signal_recorder.record(cpu_of, "sh", "-c", script)
    assert profile.done.stderr.count(f"{static_program} is statically linked, so its CPU time is not sampled") == 1
    assert profile.shares()["[not sampled]"] > 0.9
    profile.assert_cpu_matches_kernel()


def test_setgid_program_is_named(root_recorder, habits):
    if os.statvfs(".").f_flag & os.ST_NOSUID or status_of("self", "NoNewPrivs") == "1":
        pytest.skip("programs gain no privileges here")
    os.chown(shutil.copy(habits, "app"), 0, 65534)
    os.chmod("app", 0o2755)
    done = run(root_recorder.plateau, "record", "--engine", "signal", "--", "env", "./app", "none")
    assert "./app is setuid or setgid, so its CPU time is not sampled" in done.stderr


def test_program_out_of_reach_is_named_and_runs_quietly(signal_recorder, habits):
    unshare = [need("unshare"), "--user", "--map-root-user", "--mount", "--net"]
    if run(*signal_recorder.target(*unshare, "true"), status=None).returncode:
        pytest.skip("this user may not make namespaces")
    assert "can't reach the recorder" in signal_recorder.record(*unshare, "true").done.stderr
    hide = f"mount -t tmpfs none {signal_recorder.plateau.parent} && exec /bin/true"
    messages = signal_recorder.record(*unshare[:-1], "sh", "-c", hide).done.stderr
    assert "/bin/true runs where it can't read the preloaded library" in messages
    assert "ld.so" not in messages


def test_attaching_is_refused(signal_recorder):
    with started(*signal_recorder.target("sleep", 60)) as target:
        done = run(*signal_recorder.command("--engine", "signal", "-p", target.pid), status=1)
    assert "the signal engine can't attach to a running process; start the program with" in done.stderr


@pytest.mark.parametrize("prefix", ["usr", "my programs"])
def test_library_is_found_under_the_prefix(signal_recorder, habits, folder, prefix):
    for place in "bin", "lib/plateau":
        (folder / prefix / place).mkdir(parents=True)
    (folder / "link").symlink_to(shutil.copy(signal_recorder.plateau, folder / prefix / "bin"))
    installed = replace(signal_recorder, plateau=folder / "link")
    assert f"no {LIBRARY} in {folder / prefix}/bin" in run(*installed.command("--", "true"), status=125).stderr
    shutil.copy(signal_recorder.plateau.with_name(LIBRARY), folder / prefix / "lib" / "plateau")
    assert_saw_busy(installed.record("env", "-i", habits, "none"))


@pytest.mark.parametrize("ending", ["duration", "killed"])
def test_timers_stop_when_the_recording_does(signal_recorder, build_once, ending):
    options = ["-d", 0.6] if ending == "duration" else []
    script = f"echo $$; exec {build_once('deep.c', '-DLOCALS=1024')} 500 1000"
    with started(*signal_recorder.command(*options, "--", "sh", "-c", script)) as plateau:
        pid = int(plateau.stdout.readline())
        wait_until(lambda: status_of(pid, "Name") == "deep", "it has started")
        if ending == "killed":
            wait_until(lambda: has_timers(pid), "it is sampled")
            plateau.kill()
            plateau.wait()
        else:  # Its timer may have come and gone before we could look.
            signal_recorder.wait_until_recorded(lambda so_far: so_far.info["complete"], "the profile is complete")
            assert signal_recorder.profile().count("recurse")
        wait_until(lambda: not has_timers(pid), "its timer is gone")
        assert status_of(pid, "State") == "R"


def test_programs_after_the_recording_get_no_library(signal_recorder):
    script = "echo; read line; exec env"
    with started(*signal_recorder.command("-d", 0.1, "--", "sh", "-c", script)) as plateau:
        plateau.stdout.readline()
        signal_recorder.wait_until_recorded(lambda so_far: so_far.info["complete"], "the profile is complete")
        variables = plateau.communicate("\n", TIMEOUT)[0]
    assert "PATH=" in variables
    assert LIBRARY not in variables


def test_recorder_is_interrupted_or_killed_at_any_moment(signal_recorder):
    """The command goes on starting programs, which look for a recorder that is no longer there."""
    chance = random.Random(3)
    script = "trap '' INT; echo; for i in 1 2 3 4 5 6 7 8 9; do /bin/true; done; echo finished"
    for _ in range(200):
        ending = chance.choice([signal.SIGINT, signal.SIGKILL])
        with started(*signal_recorder.command("--", "sh", "-c", script)) as plateau:
            plateau.stdout.readline()
            time.sleep(chance.uniform(0, 0.005))
            plateau.send_signal(ending)
            assert plateau.stdout.readline() == "finished\n"
            plateau.wait(TIMEOUT)
        assert signal_recorder.profile().info["complete"] or ending == signal.SIGKILL


def test_a_stopped_recorder_holds_nothing_up(signal_recorder, build_once):
    script = f"echo; read line; {build_once('deep.c', '-DLOCALS=1024')} 500 0.8; echo finished"
    with started(*signal_recorder.command("--", "sh", "-c", script)) as plateau:
        plateau.stdout.readline()
        plateau.send_signal(signal.SIGSTOP)
        print(file=plateau.stdin, flush=True)
        assert plateau.stdout.readline() == "finished\n"
        plateau.send_signal(signal.SIGCONT)
        assert plateau.wait(TIMEOUT) == 0
    profile = signal_recorder.profile()
    assert profile.info["lost"] > 0
    assert profile.count("main") >= profile.samples - 2 > 20  # Its mappings are known, though it was gone by then.
