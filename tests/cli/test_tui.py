"""`plateau view`, in a real terminal."""

import os
import re
import shutil
import signal
import unicodedata
from pathlib import Path

import pytest
from harness import ROOT, TARGETS, run, together
from screens import rows_of, screen  # noqa: F401

pytestmark = together
# ruff: noqa: F811

STACKS = "main;parse;lex 30\nmain;parse 10\nmain;eval;lex 20\nmain;eval;eval;add 35\nmain;tiny 1\naside 4\n"
HINTS = r"^\? help"


@pytest.fixture
def stacks(folder):
    (folder / "stacks").write_text(STACKS)
    return "stacks"


def width_of(text):
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) == "W") for c in text)


def box_of(text, name):
    """The first and last column of the first box with this name, on a screen without colour."""
    line = next(line for line in text.splitlines() if f"[{name}" in line)
    start = line.index(f"[{name}")
    return width_of(line[:start]), width_of(line[: line.index("]", start)])


def expect_box(screen, name, first, last):
    def is_there(text):
        return re.search(rf"\[{re.escape(name)}.*\]", text) and box_of(text, name) == (first, last)

    screen.until(is_there, f"{name} lies from {first} to {last}")


def expect_details(screen, name, total):
    screen.expect(rf"^──.*\n{name}\b.*\ntotal {total} ")


def expect_table(screen, plateau, *options):
    wanted = rows_of(run(plateau, "top", "-n", 12, *options).stdout)
    assert wanted
    screen.until(lambda text: rows_of(text)[:12] == wanted, f"the table is {wanted}")


def test_flame_graph_moves_zooms_and_searches(screen, plateau, stacks):
    screen.start(plateau, "view", stacks, before="NO_COLOR=1")
    expect_box(screen, "eval", 0, 43)
    expect_box(screen, "parse", 44, 75)
    expect_details(screen, "eval", "55 55.0%")
    assert not re.search(r"\x1b\[(\d+;)*[34][0-8]", screen.styles())

    screen.press("Right", "Enter")
    expect_box(screen, "parse", 0, 79)
    expect_box(screen, "lex", 0, 59)
    screen.press("Down")
    expect_details(screen, "lex", "30 30.0%")
    screen.press("BSpace", "k", "l")
    expect_details(screen, "tiny", "1 1.0%")
    screen.press("Escape")
    expect_box(screen, "parse", 44, 75)
    screen.press("s")
    expect_box(screen, "eval", 3, 46)
    screen.press("s")

    screen.type("/^(lex|eval")
    screen.expect("no regular expression")
    screen.type(")$")
    screen.expect(r"2 functions, total 85 85.0%")  # Each sample counts once.
    screen.press("C-u", "lex", "Enter")
    expect_details(screen, "lex", "30 30.0%")
    screen.press("n")
    expect_details(screen, "lex", "20 20.0%")
    screen.press("2")
    screen.until(lambda text: [row[:2] for row in rows_of(text)] == [("lex", "50")], "only the match is left")
    screen.press("?")
    screen.expect("choose a thread")
    screen.press("q")
    screen.expect(HINTS)
    assert screen.quit() == 0


def test_table_and_calls_from_a_pipe(screen, plateau, stacks):
    screen.start(plateau, "view", "-", "--ignore", "aside", before=f"cat {stacks} |")
    screen.expect(r"filters keep 96.0%[\s\S]*▏main")
    assert "48;5;" in screen.styles()
    screen.press("2")
    expect_table(screen, plateau, "--ignore", "aside", stacks)
    screen.press("s")
    expect_table(screen, plateau, "--ignore", "aside", "--sort", "total", stacks)
    screen.press("Down", "Enter")
    screen.expect(r" 35 .* caller  eval +\(recursive\)\n +55 .* caller  main\n +55 .* ● eval\n")
    screen.expect(r" 35 .* callee  add\n +20 .* callee  lex\n")
    screen.press("End", "Enter")
    screen.expect(r" 20 .* caller  eval\n +30 .* caller  parse\n +50 .* ● lex\n")
    screen.press("4")
    screen.expect("no source lines")
    screen.press("1")
    expect_details(screen, "lex", "30 31.2%")
    assert screen.quit() == 0


def test_metrics_threads_and_source_of_a_recording(screen, plateau, ptrace_recorder, build_once, folder):
    profile = ptrace_recorder.record(build_once("threads.c"), 2, 0.1)
    screen.resize(132, 30)
    screen.start(plateau, "view", "--metric", "cpu", profile.path)
    screen.expect(HINTS)
    screen.press("2")
    expect_table(screen, plateau, "--metric", "cpu", profile.path)
    screen.press("m", "Down", "Down", "Enter")
    expect_table(screen, plateau, "--metric", "wall", profile.path)
    screen.press("m", "Up", "Up", "Enter", "t", "Down", "Enter")
    thread = profile.top("--by", "thread")["rows"][0]["tid"]
    screen.expect(rf"cpu .* · .* {thread}$")
    expect_table(screen, plateau, "--metric", "cpu", "--thread", thread, profile.path)

    hottest = next(row for row in profile.top("--thread", thread)["rows"] if row["file"].endswith("threads.c"))
    lines = profile.top("--thread", thread, "--by", "line", "--sort", "total")
    line = next(row for row in lines["rows"] if row["name"] == hottest["name"])
    code = Path(line["file"]).read_text().splitlines()[line["line"] - 1]
    screen.type(f"/^{hottest['name']}$")
    screen.press("Enter", "4")
    screen.expect(rf" {100 * line['total'] / lines['total']:.1f}% █ +{line['line']} {re.escape(code[:60])}")
    assert screen.quit() == 0


def test_a_source_that_is_missing_or_changed_is_marked(screen, plateau, ptrace_recorder, folder):
    for name in "hot.c", "hot_main.c", "work.h":
        shutil.copy(TARGETS / name, folder)
    run("cc", "-O2", "-g", "hot.c", "hot_main.c", "-o", "hot")
    profile = ptrace_recorder.record("./hot", 0.05)
    (folder / "moved").mkdir()
    (folder / "moved/hot_main.c").write_text((folder / "hot_main.c").read_text().replace("\n", "/*\x1b[2J*/\n"))
    (folder / "hot_main.c").unlink()
    for options, words in ([], "not found; try --source-path"), (["--source-path", "moved"], r"be off[\s\S]*\\x1b\[2J"):
        screen.start(plateau, "view", *options, profile.path)
        screen.expect(HINTS)
        screen.press("/^main$", "Enter", "4", "Home")
        screen.expect(words)
        assert screen.quit() == 0


def test_estimated_paths_are_called_so(screen, plateau):
    path = ROOT / "tests/data/small.callgrind"
    screen.start(plateau, "view", path)
    screen.expect("paths are estimates")
    screen.press("2")
    figures = r"^ *([\d,]+) +([\d.]+%)(?: +[\d.]+%)? +([\d,]+) +([\d.]+%)[ ≤]+(\S+)"
    wanted = re.findall(figures, run(plateau, "top", path).stdout, re.MULTILINE)
    assert wanted
    screen.until(lambda text: re.findall(figures, text, re.MULTILINE) == wanted, f"the table is {wanted}")
    assert screen.quit() == 0


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_hostile_names_stay_text_and_in_their_boxes(screen, plateau, folder, locale):
    names = [
        ("한" * 300).encode(),
        "e\u0301\u0323".encode() * 3 + b"x",
        b"</script>&<lambda>",
        b"esc\x1b[2J\x1b]0\x07",
        b"nul\0bad\xff\xc3",
        "\u0301\u202ea\u200d".encode(),
    ]
    stacks = b"".join(b"main;%s 10\n" % name for name in names)
    (folder / "names").write_bytes(b"main 100\n" * 20 + stacks + b"main;last 10\n")
    screen.start(plateau, "view", "names", before=f"NO_COLOR=1 LC_ALL={locale}")
    screen.expect(HINTS)
    screen.press("2")
    is_utf8 = locale != "C"
    for shown in (
        "한한...한한" if is_utf8 else r"\ud55c\ud55c",
        "e\u0301\u0323e\u0301\u0323" if is_utf8 else r"e\u0301\u0323",
        "</script>&<lambda>",
        r"esc\x1b[2J\x1b]0\x07",
        "nul\\x00bad\ufffd\ufffd" if is_utf8 else r"nul\x00bad\ufffd\ufffd",
        r"\u0301\u202ea\u200d",
    ):
        screen.expect(re.escape(shown))
    assert screen.screen().isascii() != is_utf8
    assert screen.quit() == 0

    # Each of two boxes takes an odd number of columns, and what follows must not move.
    (folder / "names").write_bytes(b"main;%s 33\nmain;%s 31\nmain;last 16\n" % (names[0], names[1]))
    screen.start(plateau, "view", "names", before=f"NO_COLOR=1 LC_ALL={locale}")
    expect_box(screen, "한" if is_utf8 else r"\ud55c", 0, 32)
    expect_box(screen, "last", 64, 79)
    assert screen.quit() == 0


def test_every_page_survives_every_size(screen, plateau):
    screen.start(plateau, "view", ROOT / "tests/data/version-1.plateau", before="NO_COLOR=1")
    screen.expect(HINTS)
    keys = ["1 Enter End", "2", "3", "4 Right", "m", "t", "?", "/ a", "Enter 1 Home Enter"]
    for columns, rows in (1, 1), (2, 30), (11, 3), (200, 2):
        screen.resize(columns, rows)
        for group in keys:
            screen.press(*group.split())
    screen.press("/", "Enter")
    screen.resize(100, 40)
    expect_box(screen, "all", 0, 99)
    screen.until(lambda text: re.match(HINTS, text.splitlines()[39]), "the hints are on the last row")
    assert screen.quit() == 0


def test_a_very_deep_stack(screen, plateau, folder):
    (folder / "deep").write_text("f;g;" * 100_000 + "leaf 1\n")
    screen.start(plateau, "view", "deep", before="TERM=xterm")  # Whose Home key isn't the one that tmux sends.
    expect_details(screen, "leaf", "1 100.0%")
    screen.press("Enter", "Home")
    screen.expect(r"↑0 ↓199\d\d\d more rows")
    assert screen.quit() == 0


def test_the_terminal_is_restored_however_the_view_ends(screen, plateau, stacks):
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGSEGV, signal.SIGABRT:
        screen.start(plateau, "view", stacks)
        screen.expect(HINTS)
        assert screen.state()[0] != screen.found[0]
        assert screen.state()[1] != screen.found[1]
        if ending == signal.SIGINT:
            screen.press("C-c")
        else:
            os.kill(screen.pid(), ending)
        assert screen.status() == 128 + ending


def test_ctrl_z_and_fg(screen, plateau, stacks):
    screen.start(plateau, "view", stacks)
    screen.expect(HINTS)
    for way_back in ["fg", "Enter"], ["bg; fg", "Enter"]:
        screen.press("C-z")
        screen.await_shell()
        screen.press(*way_back)
        expect_details(screen, "eval", "55")
        screen.press("Right")
        expect_details(screen, "parse", "40")
        screen.press("Left")
        expect_details(screen, "eval", "55")
    assert screen.quit() == 0


def test_what_cannot_be_shown_is_refused_clearly(screen, plateau, stacks):
    assert "view needs a terminal" in run(plateau, "view", stacks, status=1).stderr
    for before, file, words in (
        ("TERM=dumb", stacks, "TERM=dumb can't move its cursor"),
        ("TERM=unheard-of", stacks, "doesn't know TERM=unheard-of"),
        ("", "absent", "absent: No such file"),
    ):
        screen.start(plateau, "view", file, before=before)
        screen.expect(words)
        assert screen.status() == 1
