import json
from pathlib import Path

import pytest
from harness import alone, run, together

pytestmark = together

STACKS = "main;parse;lex;malloc 10\nmain;parse;eval;parse;lex 20\nmain;run;op(int 30\n[truncated];run 40\n"


def filtered(plateau, *options, stacks=STACKS):
    Path("in").write_text(stacks)
    return set(run(plateau, "convert", "--to", "folded", *options, "in").stdout.splitlines())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--focus", "^lex$"], {"main;parse;lex;malloc 10", "main;parse;eval;parse;lex 20"}),
        (["--focus", "eval", "--focus", "alloc"], {"main;parse;lex;malloc 10", "main;parse;eval;parse;lex 20"}),
        (["--focus", "parse", "--ignore", "eval"], {"main;parse;lex;malloc 10"}),
        (["--focus", "op(int"], {"main;run;op(int 30"}),
        (["--focus", "[truncated]"], {"[truncated];run 40"}),
        (["--ignore", "run", "--hide", "lex|eval"], {"main;parse;malloc 10", "main;parse;parse 20"}),
        (["--focus", "lex", "--fold-recursion"], {"main;parse;lex;malloc 10", "main;parse;lex 20"}),
    ],
)
def test_filters_on_stacks(plateau, options, expected):
    assert filtered(plateau, *options) == expected


def test_folding_recursion_copes_with_a_very_deep_stack(plateau):
    stacks = "main;" + "even;odd;" * 100000 + "leaf 1\n" + ";".join(f"f{i}" for i in range(100000)) + " 1\n"
    found = filtered(plateau, "--fold-recursion", stacks=stacks)
    assert len(found) == 2
    assert "main;even;odd;leaf 1" in found


@pytest.mark.parametrize("command", [["top"], ["explain"], ["info"], ["flame", "-o", "-"], ["graph"]])
def test_every_report_takes_them(plateau, command):
    Path("in").write_text(STACKS)
    assert "op(int" not in run(plateau, *command, "--ignore", "run", "in").stdout
    assert "no sample of in passes" in run(plateau, *command, "--focus", "absent", "in").stderr


def test_top_says_what_the_filters_kept(plateau):
    Path("in").write_text(STACKS)
    assert "The filters keep 30.0%" in run(plateau, "top", "--focus", "parse", "in").stdout


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--focus", "a("], 2, "no regular expression"),
        (["--since", "soon"], 2, "--since takes a time"),
        (["--since", "2", "--until", "1"], 2, "must be later"),
        (["--since", "1"], 1, "have no times"),
        (["--thread", "main"], 1, "doesn't tell threads apart"),
        (["--label", "=x"], 2, "KEY=VALUE"),
    ],
)
def test_filters_that_cannot_apply_say_so(plateau, options, status, message):
    Path("in").write_text(STACKS)
    assert message in run(plateau, "top", *options, "in", status=status).stderr


@alone
def test_threads_labels_and_times_in_a_recording(ptrace_recorder, build_once):
    profile = ptrace_recorder.record(build_once("waits.c"), "mix", 1, 100000)

    def waited(*options):
        return {row["name"]: row["total"] for row in profile.top("--metric", "wait", *options)["rows"]}

    partner = next(row for row in profile.top("--metric", "wait", "--by", "thread")["rows"] if row["name"] == "partner")
    for thread in "^part", partner["tid"]:
        assert "doze_with_lock" in waited("--thread", thread)
        assert "nap" not in waited("--thread", thread)

    assert {"nap", "take_lock", "await_reply"} & waited("--label", "reason=lock").keys() == {"take_lock"}
    either = waited("--label", "reason=lock", "--label", "reason=net.*")
    assert {"nap", "take_lock", "await_reply"} & either.keys() == {"take_lock", "await_reply"}
    assert not waited("--label", "reason=sleep", "--label", "holder")

    # The main thread naps for the first 400 ms. A wait that is partly inside counts for that part.
    middle = waited("--since", "150ms", "--until", "0.35", "--thread", "waits")
    assert middle["nap"] == pytest.approx(200e6, rel=0.02)
    assert "take_lock" not in middle
    info = json.loads(
        run(profile.plateau, "info", "--json", "--since", "150ms", "--until", "0.35", profile.path).stdout
    )
    assert info["duration_ns"] == 200e6


def test_hiding_an_inlined_function_gives_its_time_to_the_caller(ptrace_recorder, build_once):
    profile = ptrace_recorder.record(build_once(str(Path(__file__).parents[2] / "examples" / "word_count.c")))
    assert profile.shares("self", "--hide", "module=libc|vdso", "--hide", "find_entry|strcmp")["count_word"] > 0.9
