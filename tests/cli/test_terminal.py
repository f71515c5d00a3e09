"""Recording from an interactive shell, in a real terminal."""

import re
import shlex

import pytest
from harness import need, run, together, wait_until

pytestmark = together


class Terminal:
    def __init__(self, socket):
        self.tmux = [need("tmux"), "-S", socket, "-f", "/dev/null"]

    def press(self, *keys):
        run(*self.tmux, "send-keys", *keys)

    def enter(self, *command):
        self.press(shlex.join(map(str, command)), "Enter")

    def screen(self):
        return run(*self.tmux, "capture-pane", "-p", "-J").stdout

    def expect(self, pattern):
        return wait_until(lambda: re.search(pattern, self.screen(), re.MULTILINE), f"the screen shows {pattern}")


@pytest.fixture
def terminal(folder):
    terminal = Terminal(folder / "tmux")
    run(*terminal.tmux, "new-session", "-d", "-x", 100, "-y", 40, "env PS1='shell$ ' HISTFILE= bash --norc")
    terminal.expect(r"shell\$")
    yield terminal
    run(*terminal.tmux, "kill-server")


def test_status_line_and_ctrl_c(terminal, recorder, build_once):
    terminal.enter(*recorder.command("--", build_once("shares.c"), 1000))
    terminal.expect(r"plateau: recording: .* samples")
    recorder.wait_until_recorded(lambda so_far: so_far.samples >= 100, "there are enough samples to judge")
    terminal.press("C-c", "echo status=$?", "Enter")
    terminal.expect("status=130")
    assert "plateau: recording" not in terminal.screen()
    assert recorder.profile().info["complete"]
    recorder.profile().assert_whole()


def test_status_line_keeps_out_of_the_commands_output(terminal, recorder):
    terminal.enter(*recorder.command("--", "sh", "-c", "for i in $(seq 60); do printf $i; sleep 0.02; echo .; done"))
    terminal.expect("wrote ")
    assert "\n".join(f"{number}." for number in range(35, 61)) in re.sub(" +\n", "\n", terminal.screen())


def test_ctrl_z_and_fg(terminal, recorder, build_once):
    terminal.enter(*recorder.command("--", build_once("signals.c")))
    target = terminal.expect(r"ready (\d+)")[1]
    terminal.press("C-z")
    terminal.expect(r"stopping[\s\S]*Stopped")
    terminal.enter("fg")
    terminal.expect("continued")
    run("sh", "-c", f"kill {target}")
    terminal.press("echo status=$?", "Enter")
    terminal.expect("status=3")
    assert terminal.screen().count("continued") == 1


def test_long_names_fit_the_table(terminal, plateau, folder):
    (folder / "wide").write_text(f"start_{'한' * 300}_end 1\n")
    terminal.enter(plateau, "top", "wide")
    line = terminal.expect(r"^.*start_.*\.\.\..*_end")[0]
    assert len(line) + line.count("한") <= 100
