"""What `make stress` has found, in brief."""

import os
import re
import select
import shutil
import signal
import struct
from pathlib import Path

import pytest
from harness import TIMEOUT, let_run, run, started, together

pytestmark = together
STRANGER = 65533


def ping(process):
    os.write(process.stdin.fileno(), b"?")
    assert select.select([process.stdout], [], [], TIMEOUT)[0], "the target is stuck"
    assert os.read(process.stdout.fileno(), 1) == b"?"


def test_seizing_a_thread_while_another_execs(unprivileged_perf_recorder, build_once):
    """The exec waits for a traced thread to be reaped, and the seizing waits for the exec."""
    recorder = unprivileged_perf_recorder
    with started(*recorder.command("-F", 10000, "--", build_once("restless.c"), "execs")) as plateau:
        recorder.wait_until_recorded(lambda so_far: so_far.info["cpu_ns"] > 0.4e9, "many execs are behind it")
        ping(plateau)
        plateau.communicate(timeout=TIMEOUT)
        assert plateau.returncode == 0


def test_attaching_amid_execs(recorder, build_once):
    with started(*recorder.target(build_once("restless.c"), "execs")) as target:
        ping(target)
        for _ in range(10):
            run(*recorder.command("-p", target.pid, "-d", 0.001))
            ping(target)


@pytest.fixture
def as_user(confine):
    """Without a seccomp filter, under which no program gains privileges anyway."""
    if (
        os.geteuid()
        or os.statvfs(".").f_flag & os.ST_NOSUID
        or "NoNewPrivs:\t1" in Path("/proc/self/status").read_text()
    ):
        pytest.skip("making a setuid program takes root, and a folder and a sandbox that allow one")
    return [confine, "user", "attachable", "--"]


def install(program, name, mode):
    shutil.copy(program, name)
    os.chown(name, STRANGER, STRANGER)
    os.chmod(name, mode)


def test_privileged_programs_keep_their_privileges(plateau, as_user, build_once):
    install(build_once("privileged.c"), "sets-user", 0o4755)
    install(build_once("privileged.c", "-static"), "sets-group", 0o2755)
    install(shutil.which("grep"), "capable", 0o755)
    os.setxattr("capable", "security.capability", struct.pack("<5I", 0x2000001, 0, 0, 1 << 3, 0))  # CAP_WAKE_ALARM
    os.symlink("sets-user", "alias")
    script = "export GIVEN=1; ./alias a 'b c'; ./alias; $PWD/sets-group; ./capable CapEff /proc/self/status; exit 3"
    bare = run(*as_user, "sh", "-c", script, status=3).stdout
    assert bare.startswith(f"{STRANGER} 65534 alias 1 [./alias] [a] [b c]\n")
    done = run(*as_user, plateau, "record", "--engine", "ptrace", "--", "sh", "-c", script, status=3)
    assert done.stdout == bare
    assert re.findall(r"warning: (\S+) .* run unrecorded", done.stderr) == ["alias", "sets-group", "capable"]


def test_privileges_that_cannot_be_kept_are_named(plateau, as_user, build_once):
    install(build_once("privileged.c"), "unreadable", 0o4711)
    install(build_once("privileged.c"), "interpreter", 0o4755)
    Path("script").write_text("#!./interpreter\n")
    os.chmod("script", 0o755)
    done = run(*as_user, plateau, "record", "--engine", "ptrace", "--", "sh", "-c", "./unreadable; ./script")
    assert done.stdout.endswith("[./interpreter] [./script]\n")
    assert re.findall(r"warning: (\S+) .* without its privileges", done.stderr) == ["unreadable", "script"]


def test_time_that_an_attached_engine_never_saw_is_shown(plateau, as_user, ptrace_recorder, build_once):
    install(build_once("shares.c"), "shares", 0o4755)
    recorder = ptrace_recorder
    with started(*as_user, "sh", "-c", "echo; read line; ./shares 1000 >/dev/null & echo $!; wait") as target:
        target.stdout.readline()
        with started(*as_user, plateau, "record", "--engine", "ptrace", "-o", recorder.output, "-p", target.pid) as own:
            recorder.wait_until_recording()
            print(file=target.stdin, flush=True)
            let_run(int(target.stdout.readline()), 0.15)
            own.send_signal(signal.SIGINT)
            assert own.wait(TIMEOUT) == 0
    assert recorder.profile().info["not_sampled_ns"] > 0.1e9


def test_a_low_limit_on_files_is_named(ptrace_recorder, build_once):
    refused = run("prlimit", "--nofile=8", *ptrace_recorder.command("--", "true"), status=125)
    assert "ulimit -n" in refused.stderr
    # Each program that is sampled is held open.
    script = "; ".join(shutil.copy(build_once("privileged.c"), f"./copy-{i}") + " >/dev/null" for i in range(8))
    done = run("prlimit", "--nofile=16", *ptrace_recorder.command("--", "sh", "-c", f"{script}; echo ran"))
    assert done.stdout == "ran\n"
    assert done.stderr.count("ulimit -n") == 1
    assert ptrace_recorder.profile().info["complete"]


def test_attaching_leaves_out_no_thread_for_want_of_files(perf_recorder, build_once):
    """Each thread takes a few descriptors, so at one of these limits the first thread leaves none over."""
    with started(*perf_recorder.target(build_once("restless.c"), "steady")) as target:
        ping(target)
        for limit in range(16, 25):
            attach = perf_recorder.command("-p", target.pid, "-d", 0.001)
            assert "ulimit -n" in run("prlimit", f"--nofile={limit}", *attach, status=1).stderr
