"""How `top` shows names that are long, or shared."""

import json
import os
import pty
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from harness import line_of, run, started

pytestmark = pytest.mark.together
CPP = "app::store::Table<std::pair<const std::basic_string<char>, std::vector<int>>, std::hash<int>>::find_slot"
RUST = "<alloc::vec::into_iter::IntoIter<engine::query::Row> as core::iter::traits::iterator::Iterator>::try_fold"


def top_in_terminal(plateau, name, columns):
    """The one row, as a terminal of that width gets it."""
    Path("stacks").write_text(f"{name} 1\n")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    with (
        open(ours, "rb", buffering=0) as screen,
        started(plateau, "top", "stacks", stdout=theirs, env=os.environ | {"NO_COLOR": "1"}),
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # That is how a terminal's output ends.
            while more := screen.read(4096):
                shown += more
    return shown.decode().splitlines()[-1].rstrip()


@pytest.mark.parametrize(
    ("name", "columns", "shown"),
    [
        (CPP, 200, CPP),
        (CPP, 120, "app::store::Table<std::pair<…>, std::hash<…>>::find_slot"),
        (CPP, 90, "app::store::Table<…>::find_slot"),
        (CPP, 80, "Table<…>::find_slot"),
        (RUST, 200, RUST),
        (RUST, 150, "<alloc::vec::into_iter::IntoIter<…> as core::iter::traits::iterator::Iterator>::try_fold"),
        (RUST, 120, "<into_iter::IntoIter<…> as iterator::Iterator>::try_fold"),
        (RUST, 100, "<IntoIter<…> as Iterator>::try_fold"),
        (RUST, 80, "<IntoIt...ator>::try_fold"),
    ],
    ids=lambda value: {CPP: "c++", RUST: "rust"}.get(value, value if isinstance(value, int) else ""),
)
def test_a_long_name_is_shortened_to_fit(plateau, name, columns, shown):
    row = top_in_terminal(plateau, name, columns)
    assert row.endswith(f"  {shown}")
    assert len(row) <= columns


@pytest.mark.parametrize("name", [CPP, RUST], ids=["c++", "rust"])
def test_programs_get_it_whole(plateau, name):
    assert json.loads(run(plateau, "top", "--json", "-", input=f"{name} 1\n").stdout)["rows"][0]["name"] == name
    assert f"  {name}" in run(plateau, "top", "-", input=f"{name} 1\n").stdout


def test_two_lambdas_are_told_apart(ptrace_recorder, workshop, plateau):
    profile = ptrace_recorder.record(workshop.build("gcc", "lambdas.cpp"))
    rows = [row for row in profile.top()["rows"] if row["self"] and "operator()" in row["name"]]
    places = [("lambdas.cpp", line_of("lambdas.cpp", mark)) for mark in ("first", "second")]
    assert sorted((Path(row["file"]).name, row["line"]) for row in rows) == places
    assert rows[0]["name"] == rows[1]["name"]
    table = run(plateau, "top", "--metric", "cpu", profile.path).stdout
    assert all(f" {file}:{line}\n" in table for file, line in places)
