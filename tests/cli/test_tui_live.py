"""`plateau live`, in a real terminal."""

import os
import re
import signal
from pathlib import Path

import pytest
from harness import Profile, also_signal, let_run, run, started, status_of, together, wait_until
from screens import rows_of, screen  # noqa: F401

pytestmark = together
# ruff: noqa: F811

RECVFROM = {"x86_64": 45, "aarch64": 207}[os.uname().machine]
RECORDING = r"^● recording"


def start(screen, recorder, *arguments, **options):
    screen.start(*["live" if word == "record" else word for word in recorder.command(*arguments)], **options)


def samples_on(text):
    found = re.search(r"samples ([\d,]+)", text.splitlines()[0])
    return int(found[1].replace(",", "")) if found else 0


def is_gone(pid):
    return status_of(pid, "State") in (None, "Z")


@also_signal
def test_the_view_grows_and_ends_with_the_files_numbers(screen, recorder, build_once, plateau):
    start(
        screen,
        recorder,
        "--metric",
        "samples",
        "--",
        "sh",
        "-c",
        f"echo $$ >target; exec {build_once('shares.c')} 1000",
    )
    first = screen.until(samples_on, "there are samples")
    screen.press("2", "s")
    screen.until(lambda text: samples_on(text) > first, "there are more")
    os.kill(int(Path("target").read_text()), signal.SIGTERM)
    screen.expect("● recorded[^$]*The command ended with status 143")
    wanted = rows_of(run(plateau, "top", "--metric", "samples", "--sort", "total", "-n", 6, recorder.output).stdout)
    assert "main" in [row[0] for row in wanted]
    screen.until(lambda text: rows_of(text)[:6] == wanted, f"the table is {wanted}")
    assert screen.quit() == 143
    assert recorder.profile().info["complete"]
    assert "plateau: wrote" in screen.history()


def test_the_command_keeps_its_output_and_its_input(screen, plateau):
    # This is more than a terminal buffers, and it is written while the view stands still.
    script = r"""until [ -e go ]; do sleep 0.02; done
        printf '%01000d\r' $(seq 200); seq 1500; echo direct >/dev/tty; printf '\033[1mName? \033[0m' >&2; : >written
        read name; [ -t 0 ] && [ -t 1 ] && echo "Hello, $name, in $(stty size)"; read name; echo "Bye, $name"; exit 7"""
    screen.start(plateau, "live", "--", "sh", "-c", script)
    screen.expect(RECORDING)
    os.kill(screen.pid(), signal.SIGSTOP)
    screen.expect("shell|Stopped")
    Path("go").touch()
    wait_until(Path("written").exists, "the command has written")
    size = os.path.getsize("profile.plateau")
    wait_until(lambda: os.path.getsize("profile.plateau") > size, "the recording goes on")
    screen.press("fg", "C-j")
    screen.expect(r"^o output: Name\?\n\? help")
    assert "1500" not in screen.screen()

    screen.resize(90, 30)
    screen.expect("^(?=──).{85}")
    screen.press("o")
    screen.expect(r"^direct\nName\?$")
    screen.press("Ada", "Enter")
    screen.expect("^Hello, Ada, in 30 90")
    screen.press("C-]")
    screen.expect("^o output: Hello, Ada")
    screen.press("q")
    screen.expect("the command goes on")
    screen.press("Bob", "Enter")
    assert screen.status() == 7
    lines = [line.rstrip() for line in screen.history().splitlines()]
    assert lines[lines.index("direct") - 1499 : lines.index("direct")] == [str(number) for number in range(2, 1501)]
    assert "Bye, Bob" in lines


def test_ctrl_c_skips_a_flood_of_held_output(screen, plateau):
    script = "head -c 2000000 /dev/zero; echo pid $$; exec sleep 1000"
    screen.start(plateau, "live", "--mode", "cpu", "--", "sh", "-c", script)
    keeper = os.getsid(int(screen.expect(r"output: pid (\d+)\n")[1]))
    os.kill(keeper, signal.SIGSTOP)  # As slow as a terminal can be.
    try:
        screen.press("q")
        screen.expect("the command goes on")
        screen.press("C-c")
        call = Path(f"/proc/{screen.pid()}/syscall")
        wait_until(lambda: call.read_text().startswith(f"{RECVFROM} "), "the view waits for the keeper")
    finally:
        os.kill(keeper, signal.SIGCONT)
    assert screen.status() == 130
    assert "skipped the rest of the held output" in screen.history()
    assert not re.search(r"^pid \d", screen.history(), re.MULTILINE)


def test_redirected_streams_are_left_alone(screen, plateau):
    screen.start(plateau, "live", "--", "tr", "a-z", "A-Z", before="echo words |", after=">out")
    screen.expect("ended with status 0")
    screen.press("o")
    screen.expect(r"plateau: wrote[\s\S]*q quits")
    assert screen.quit() == 0
    assert Path("out").read_text() == "WORDS\n"


def test_ctrl_z_stops_the_command_and_ctrl_c_ends_it(screen, ptrace_recorder, build_once):
    start(screen, ptrace_recorder, "--", "sh", "-c", f"echo pid $$; exec {build_once('shares.c')} 1000 >/dev/null")
    target = int(screen.expect(r"output: pid (\d+)\n")[1])
    for key, shown in ("2", "function"), ("o", "returns to the view"):
        screen.press(key)
        screen.expect(shown)
        screen.press("C-z")
        screen.await_shell()
        assert status_of(target, "State") in "tT"
        screen.press("fg", "Enter")
        let_run(target, 0.01)
    screen.press("C-c")
    assert screen.status() == 130
    assert ptrace_recorder.profile().info["complete"]


@pytest.mark.parametrize(
    ("ending", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGABRT, 134)]
)
def test_nothing_is_lost_when_the_view_is_ended(screen, plateau, ending, status):
    screen.start(plateau, "live", "--", "sh", "-c", "echo pid $$; exec sleep 1000")
    target = int(screen.expect(r"output: pid (\d+)\n")[1])
    keeper = os.getsid(target)
    os.kill(screen.pid(), ending)
    wait_until(lambda: is_gone(keeper), "all output has been shown")
    screen.press("Enter")  # After a crash, that came after the prompt.
    assert screen.status() == status
    assert f"pid {target}" in screen.history()
    assert is_gone(target)
    assert Profile(plateau, "profile.plateau").info["complete"]


def test_attaching_leaves_the_process_running(screen, ptrace_recorder, build_once):
    with started(*ptrace_recorder.target(build_once("shares.c"), 1000)) as target:
        wait_until(lambda: status_of(target.pid, "Name") == "shares", "the target has started")
        start(screen, ptrace_recorder, "--metric", "samples", "-p", target.pid)
        screen.until(samples_on, "there are samples")
        screen.press("p")
        screen.expect("view paused")
        assert screen.quit() == 0
        assert ptrace_recorder.profile().info["complete"]
        assert status_of(target.pid, "TracerPid") == "0"
        let_run(target.pid, 0.01)


def test_failures_have_records_statuses(screen, plateau):
    assert "live needs a terminal" in run(plateau, "live", "--", "touch", "ran", status=125).stderr
    assert "needs a regular file" in run(plateau, "live", "-o", "-", "-p", os.getpid(), status=2).stderr
    for arguments, words, status in (
        (["--", "./absent"], "can't run ./absent", 127),
        ([], "give a command", 2),
        (["--since", "soon", "--", "touch", "ran"], "--since takes", 2),
        (["-o", "absent/out", "--", "touch", "ran"], "can't write absent/out", 125),
    ):
        screen.start(plateau, "live", *arguments)
        screen.expect(words)
        assert screen.status() == status
    assert not Path("ran").exists()
