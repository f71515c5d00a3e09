"""What goes wrong gets one clear message, and costs the user nothing."""

import os
import resource
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from harness import ROOT, Profile, alone, need, run, started, together

pytestmark = together

SAMPLE = ROOT / "tests" / "data" / "version-1.plateau"


def only_message(done):
    notes = "plateau: using the ", "plateau: while far more threads"  # These depend on the machine.
    lines = [line for line in done.stderr.splitlines() if not line.startswith(notes)]
    assert len(lines) == 1, done.stderr
    assert lines[0].startswith("plateau: ")
    return lines[0]


@pytest.mark.parametrize(
    ("content", "mode", "status", "remedy"),
    [(None, 0, 127, "check the name"), ("", 0o644, 126, "may execute"), ("#!/nowhere\n", 0o755, 127, "interpreter")],
    ids=["missing", "not-executable", "no-interpreter"],
)
def test_command_that_cannot_run(recorder, folder, content, mode, status, remedy):
    if content is not None:
        (folder / "app").write_text(content)
        (folder / "app").chmod(mode)
    recorder.output.write_text("earlier")
    message = only_message(run(*recorder.command("--", "./app"), status=status))
    assert "./app" in message
    assert remedy in message
    assert {path.name: path.read_text() for path in folder.glob("out*")} == {"out.plateau": "earlier"}


def test_existing_output_is_kept(recorder, folder):
    recorder.output.write_text("earlier")
    assert recorder.record("true").info["complete"]
    assert (folder / "out.plateau.old").read_text() == "earlier"
    assert len(list(folder.iterdir())) == 2


def test_default_names(plateau, folder):
    assert "engine)" in run(plateau, "record", "true").stderr
    run(plateau, "top")
    run(plateau, "flame")
    assert {path.name for path in folder.iterdir()} == {"profile.plateau", "flame.html"}


def test_disk_is_full_at_the_start(recorder):
    done = run(*replace(recorder, output="/dev/full").command("--", "echo", "ran"), status=125)
    assert "/dev/full: No space left on device; free some space" in only_message(done)
    assert done.stdout == ""


def test_disk_fills_meanwhile(recorder, build_once, plateau):
    unshare = [need("unshare"), "--user", "--map-root-user", "--mount"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("this user may not make namespaces")
    os.mkdir("small")
    inner = replace(recorder, output="small/out", restrictions=recorder.restrictions[1:])
    command = inner.command("-F", 5000, "--", "sh", "-c", f"{build_once('shares.c')} 1.5; echo finished")
    script = 'mount -t tmpfs -o size=4k none small; "$@"; status=$?; cp small/out kept; exit $status'
    done = run(*unshare, "sh", "-c", script, "sh", *command, status=125)
    assert "small/out: No space left on device" in only_message(done)
    assert done.stdout == "ready\nfinished\n"
    assert not Profile(plateau, "kept").info["complete"]


def test_file_size_limit(recorder, build_once):
    command = recorder.command("--", build_once("shares.c"), 0.3)
    done = run(*command, status=125, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400)))
    assert "ulimit -f" in only_message(done)


def test_process_that_does_not_exist(plateau, folder):
    pid = Path("/proc/sys/kernel/pid_max").read_text().strip()
    assert f"no process {pid}" in only_message(run(plateau, "record", "-p", pid, status=1))
    assert not list(folder.iterdir())


@pytest.mark.parametrize("engine", ["auto", "perf", "ptrace"])
def test_process_of_another_user(plateau, confine, folder, engine):
    if os.geteuid():
        pytest.skip("it takes root to have two users")
    with started("sleep", 60) as target:
        done = run(confine, "user", "--", plateau, "record", "--engine", engine, "-p", target.pid, status=1)
    message = only_message(done)
    assert f"can't record process {target.pid}" in message
    assert "as root" in message or "--engine ptrace" in message
    assert not list(folder.iterdir())


def test_process_that_is_traced_already(ptrace_recorder):
    with started(*ptrace_recorder.command("--", "sh", "-c", "echo $$; read line")) as first:
        second = replace(ptrace_recorder, output="second").command("-p", first.stdout.readline().strip())
        assert "is tracing it already" in only_message(run(*second, status=1))


def test_no_engine_works(plateau, confine, folder, build_once):
    static = build_once("shares.c", "-static")  # Nothing can be preloaded into it.
    done = run(confine, "perf_event_open", "ptrace", "--", plateau, "record", "--", static, 0, status=125)
    assert "no engine works" in only_message(done)
    assert done.stdout == ""
    assert not list(folder.iterdir())


def test_auto_says_which_engine_and_why(ptrace_recorder):
    assert (
        "using the ptrace engine (perf_event_open: Operation not permitted)"
        in ptrace_recorder.record("true").done.stderr
    )


@alone  # The kernel counts all of one user's rings together.
def test_little_locked_memory(unprivileged_perf_recorder, build_once):
    limit = lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))  # noqa: E731
    assert unprivileged_perf_recorder.record(build_once("shares.c"), 0.8, preexec_fn=limit).samples > 100


def test_damaged_file_and_its_remedy(plateau, folder):
    data = bytearray(SAMPLE.read_bytes())
    data[-20] ^= 1
    (folder / "bad").write_bytes(data)
    message = only_message(run(plateau, "top", "bad", status=1))
    assert message.startswith("plateau: bad: offset ")
    (folder / "kept").write_bytes(data[: int(message.split("head -c ")[1].rstrip("`"))])
    assert 0 < Profile(plateau, "kept").samples < Profile(plateau, SAMPLE).samples


def test_cut_file_opens_with_a_warning(plateau, folder):
    (folder / "cut").write_bytes(SAMPLE.read_bytes()[:-20])
    assert "cut ends early" in only_message(run(plateau, "top", "cut"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\x7fELF\2\1\1", "a program, not a profile"),
        (b"Dear reader,\nthis is prose.\n", "not a profile"),
        (bytes(range(256)) * 10, "not a profile"),
        (b"\x89PLATEAU\r\n\x1a\n\x63\0\0\0", "format version 99"),
        (b"\x1f\x8b" + b"\xff" * 30, "gzip data is damaged"),
        (b"a 1\nb 99999999999999999999\n", "line 2: the count passes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_input_that_is_no_profile(plateau, folder, content, cause):
    (folder / "input").write_bytes(content)
    message = only_message(run(plateau, "info", "input", status=1))
    assert message.startswith("plateau: input: ")
    assert cause in message


def test_a_result_never_replaces_its_input(plateau):
    shutil.copy(SAMPLE, "mine")
    assert "is an input" in only_message(run(plateau, "flame", "mine", "-o", "./mine", status=2))
    assert Path("mine").read_bytes() == SAMPLE.read_bytes()


@pytest.mark.parametrize(
    "words",
    [
        "",
        "recrod",
        "record",
        "record -p 1 true",
        "record -p 1 --cgroup nowhere",
        "record --cgroup nowhere --engine signal",
        "record -F 0 true",
        "record -d x true",
        "record --engine x true",
        "top --sort size",
        "top -n",
        "top --nope",
        "convert",
        "convert --to x",
        "doctor now",
    ],
)
def test_wrong_usage(plateau, words):
    assert "--help" in only_message(run(plateau, *words.split(), status=2))


@pytest.mark.parametrize("command", ["record", "top", "flame", "info", "convert", "doctor"])
def test_help(plateau, command):
    assert f"  {command} " in run(plateau, "--help").stdout
    assert f"Usage: plateau {command}" in run(plateau, command, "--help").stdout
