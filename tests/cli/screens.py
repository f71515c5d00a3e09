"""Driving the terminal viewer through tmux."""

import re
import shlex
import time
from pathlib import Path

import pytest
from harness import run, wait_until
from test_terminal import Terminal

ROW = re.compile(r"^ *(\S.*?) +([\d.]+%) ±(\S+) +(?:[\d.]+% +)?(\S.*?) +([\d.]+%) ±(\S+) +(\S+)", re.MULTILINE)


def rows_of(text):
    """The name and the six figures of each row, in the table or in `top`'s, which has one more column."""
    return [(name, *figures) for *figures, name in ROW.findall(text) if figures[0][0].isdigit()]


class Screen(Terminal):
    """The shell is `sh`, which unlike bash doesn't mend a terminal that a program has left in another mode."""

    def __init__(self, folder):
        super().__init__(folder / "tmux")
        settings = "PS1='shell$ ' TERM=screen-256color LC_ALL=C.UTF-8 ASAN_OPTIONS=$ASAN_OPTIONS:handle_segv=0"
        run(*self.tmux, "-u", "new-session", "-d", "-x", 80, "-y", 24, f"ulimit -c 0; env -u NO_COLOR {settings} sh -i")
        self.expect(r"shell\$")
        self.found = self.state()
        self.runs = 0

    def screen(self):
        time.sleep(0.005)
        return run(*self.tmux, "capture-pane", "-p").stdout

    def history(self):
        return run(*self.tmux, "capture-pane", "-p", "-J", "-S", "-").stdout

    def styles(self):
        return run(*self.tmux, "capture-pane", "-p", "-e").stdout

    def state(self):
        flags = "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag} #{pane_tty}"
        *modes, tty = run(*self.tmux, "display-message", "-p", flags).stdout.split()
        return modes, run("stty", "-g", "-F", tty).stdout

    def until(self, condition, what):
        try:
            return wait_until(lambda: condition(self.screen()), what)
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.screen()}") from None

    def expect(self, pattern):
        return self.until(lambda text: re.search(pattern, text, re.MULTILINE), f"the screen shows {pattern}")

    def type(self, text):
        self.press("-l", text)

    def resize(self, columns, rows):
        run(*self.tmux, "resize-window", "-x", columns, "-y", rows)

    def start(self, *command, before="", after=""):
        """`before` and `after` are for the shell."""
        script = f"echo $$ >pid; exec {shlex.join(map(str, command))} {after}"
        Path("script").write_text(script)
        self.press(f"{before} sh script", "Enter")

    def pid(self):
        return int(Path("pid").read_text())

    def await_shell(self):
        wait_until(lambda: self.state() == self.found, "the terminal is as it was")
        self.expect(r"shell\$\s*\Z")

    def status(self):
        """Waits for the prompt, and checks the terminal."""
        self.await_shell()
        self.runs += 1
        self.press(f"echo status{self.runs}=$?", "Enter")
        status = int(self.expect(rf"^status{self.runs}=(\d+)\nshell")[1])
        assert self.state() == self.found
        return status

    def quit(self):
        self.press("q")
        return self.status()


@pytest.fixture
def screen(folder):
    screen = Screen(folder)
    yield screen
    run(*screen.tmux, "kill-server")
