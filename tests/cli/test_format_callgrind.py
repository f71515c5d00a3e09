"""Callgrind, Cachegrind and Xdebug files, against callgrind_annotate and against figures worked out by hand."""

import gzip
import json
import re
from collections import Counter
from pathlib import Path

import pytest
from edges import Calls, roots
from harness import ROOT, TARGETS, Profile, line_of, need, run

SMALL = (ROOT / "tests" / "data" / "small.callgrind").read_text()
COSTS = {"main": (30, 1000), "parse": (270, 770), "hash": (700, 700)}


def annotate(path, *options):
    """The first event by function, with a function's rows for inlined files added up."""
    done = run(need("callgrind_annotate"), "--threshold=100", "--auto=no", "--show-percs=no", *options, path)
    assert not done.stderr
    costs = Counter()
    for cost, name in re.findall(
        r"^ *([\d,]+) [ \d,.-]* [^:\n]*:(?:internal:)?(.*?)(?: \[[/?].*\])?$", done.stdout, re.M
    ):
        costs[name] += int(cost.replace(",", ""))
    return +costs


def self_costs(calls):
    costs = Counter()
    for row in calls.rows:
        costs["???" if row["name"] == "[unknown]" else row["name"]] += row["self"]
    return +costs


@pytest.fixture
def valgrind(build_once):
    def record(tool, *options):
        program = build_once("call_counts.c", "-O1", "-gdwarf-4")
        run(need("valgrind"), "-q", f"--tool={tool}", f"--{tool}-out-file=out", *options, program)
        return "out"

    return record


@pytest.mark.parametrize(
    "options",
    [("--dump-instr=yes", "--collect-jumps=yes", "--cache-sim=yes"), ("--compress-strings=no", "--compress-pos=no")],
)
def test_callgrind(plateau, valgrind, options):
    path = valgrind("callgrind", *options)
    calls = Calls(plateau, path)
    assert not calls.warnings
    assert (calls.metric, calls.total) == ("Ir", int(re.search(r"^totals: (\d+)", Path(path).read_text(), re.M)[1]))
    assert self_costs(calls) == annotate(path)
    inclusive = annotate(path, "--inclusive=yes")
    for name in "main", "repeat", "spin", "descend", "ping", "pong":
        assert calls.functions[name]["total"] == inclusive[name]
    assert calls.calls()["repeat", "spin"] == (30, inclusive["spin"] * 30 // 40)
    assert calls.functions["spin"]["calls"] == 40
    assert Profile(plateau, path).hottest_line("spin") == ("call_counts.c", line_of("call_counts.c", "spin"))
    assert len(roots(plateau, path)) == 1

    run(plateau, "convert", "--to", "callgrind", "-o", "again", path)
    assert annotate("again") == annotate(path)
    again = Calls(plateau, "again")
    assert (self_costs(again), again.calls()["repeat", "spin"]) == (self_costs(calls), calls.calls()["repeat", "spin"])
    assert Profile(plateau, "again").info["metrics"] == Profile(plateau, path).info["metrics"]


def test_several_parts_in_one_file(plateau, valgrind):
    path = valgrind("callgrind", "--combine-dumps=yes", "--dump-before=spin")
    totals = re.findall(r"^totals: (\d+)", Path(path).read_text(), re.M)
    calls = Calls(plateau, path)
    assert len(totals) > 40 and not calls.warnings
    assert calls.total == sum(map(int, totals))
    assert calls.calls()["repeat", "spin"][0] == 30


@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_state_carries_from_block_to_block(plateau, line_end):
    piece = ["fn=(1)", "+2 3", "cfn=(2)", "calls=1 *", "* 5", "fn=(2)", "-2 5"]
    lines = ["events: Ir", "fn=(1) a", "fn=(2) b", "7", *piece * 50_000, "what?"]
    Path("in").write_bytes(line_end.join(lines).encode())
    done = run(plateau, "top", "--json", "--by", "line", "in")
    assert [(row["name"], row["line"], row["self"], row["total"]) for row in json.loads(done.stdout)["rows"]] == [
        ("b", 7, 250_000, 250_000),
        ("a", 9, 150_000, 400_000),
    ]
    assert f"the first is line {len(lines)}" in done.stderr


def test_cachegrind(plateau, valgrind):
    path = valgrind("cachegrind", "--cache-sim=yes")
    calls = Calls(plateau, "--metric", "Dr", path)
    assert not calls.warnings
    assert self_costs(calls) == annotate(path, "--show=Dr", "--sort=Dr")
    assert len(calls.rows) == len(calls.functions)


def test_xdebug(plateau, folder):
    settings = ["mode=profile", f"output_dir={folder}", "profiler_output_name=out"]
    run(need("php"), *(f"-dxdebug.{setting}" for setting in settings), TARGETS / "call_counts.php", 20)
    written = list(folder.glob("out*"))
    if not written:
        pytest.skip("Xdebug is not installed")
    data = written[0].read_bytes()
    Path("plain").write_bytes(gzip.decompress(data) if written[0].suffix == ".gz" else data)
    calls = Calls(plateau, written[0])
    assert not calls.warnings
    assert self_costs(calls) == annotate("plain")
    assert (calls.functions["letters"]["calls"], calls.functions["descend"]["recursive_calls"]) == (40, 40)
    assert Calls(plateau, "--metric", "Memory_(bytes)", "plain").unit == "bytes"


def test_costs_calls_and_positions(plateau):
    calls = Calls(plateau, "-", input=SMALL)
    assert (calls.costs(), calls.warnings) == (COSTS, [])
    assert calls.calls() == {("main", "parse"): (2, 770), ("main", "hash"): (1, 200), ("parse", "hash"): (5, 500)}
    assert calls.functions["hash"]["module"] == "/lib/libhash.so"
    rows = json.loads(run(plateau, "top", "--json", "--by", "line", "-", input=SMALL).stdout)["rows"]
    assert {(row["file"], row["line"]): row["self"] for row in rows if row["self"]} == {
        ("main.c", 10): 20,
        ("main.c", 12): 10,
        ("parse.c", 31): 200,
        ("inline.h", 4): 70,
        ("hash.c", 7): 700,
    }


@pytest.mark.parametrize("first, later", [("(2) work", "(2)"), ("work", "work")])
def test_call_from_an_inlined_header(plateau, first, later):
    """The call names no file, so it seems to be to a function in the header."""
    text = (
        f"events: Ir\nfl=a.c\nfn=main\n1 5\nfi=b.h\ncfn={first}\ncalls=1 9\n2 30\nfe=a.c\n"
        f"fn={later}\n9 10\nfn={first}\n9 20\n"
    )
    calls = Calls(plateau, "-", input=text)
    assert [(row["name"], row["self"], row["total"]) for row in calls.rows] == [("main", 5, 35), ("work", 30, 30)]
    assert roots(plateau, "-", input=text) == {"main"}


def test_static_functions_of_one_name_stay_apart(plateau):
    text = "events: Ir\nfl=a.c\nfn=init\n1 5\ncfi=b.c\ncfn=init\ncalls=1 1\n2 7\nfl=b.c\nfn=init\n1 7\n"
    assert [(row["file"], row["total"]) for row in Calls(plateau, "-", input=text).rows] == [("a.c", 12), ("b.c", 7)]


def test_derived_events(plateau):
    text = SMALL.replace("events:", "event: Cost = Ir + 10 * Dr + 2 Dr : Estimated cycles\nevents:")
    assert Calls(plateau, "--metric", "Cost", "-", input=text).costs()["parse"] == (270 + 12 * 3, 770 + 12 * 8)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: gzip.compress(text.replace(" ", "\t").rstrip().encode("utf-8-sig")),
        lambda text: ("Before the change\n\n" + text.replace("\n", " \n\n")).encode(),
    ],
)
def test_files_as_people_have_them(plateau, change):
    Path("changed").write_bytes(change(SMALL))
    assert Calls(plateau, "changed").costs() == COSTS


def test_damage_is_reported(plateau):
    cut = Calls(plateau, "-", input=SMALL[: SMALL.index("7 700") + 4])
    assert cut.total == 300 and "ends early" in cut.warnings[0]
    skipped = Calls(plateau, "-", input=SMALL.replace("7 700", "7 7?0"))
    assert "add up to 300" in skipped.warnings[0]
    assert f"first is line {SMALL[: SMALL.index('7 700')].count(chr(10)) + 1}" in skipped.warnings[1]
    for text, message in [
        ("events: A\nfn=f\n1 99999999999999999999\n", "line 3: a cost passes 2^63"),
        ("events: A\nfn=f\n" + f"1 {2**62}\n" * 2, "passes 2^63"),
        ("version: 2\nevents: A\nfn=f\n", "version 2"),
        ("events:" + " A" * 300 + "\nfn=f\n", "more than 256 events"),
    ]:
        assert message in run(plateau, "top", "-", input=text, status=1).stderr


def test_writing_stacks(plateau):
    stacks = "main;f;f;f;g 10\nmain;h;g 80\nmain;h 5\n[truncated];(1) odd 3\n"
    run(plateau, "convert", "--to", "callgrind", "-o", "out", "-", input=stacks)
    assert annotate("out") == {"g": 90, "h": 5, "(1) odd": 3}
    totals = {"main": 95, "f": 10, "g": 90, "h": 85, "(1) odd": 3, "[truncated]": 3}
    assert annotate("out", "--inclusive=yes") == totals
    assert {name: total for name, (_, total) in Calls(plateau, "out").costs().items()} == totals


def test_writing_a_recording(plateau):
    recording = ROOT / "tests" / "data" / "version-1.plateau"
    run(plateau, "convert", "--to", "callgrind", "--metric", "cpu", "-o", "out", recording)
    before, after = Calls(plateau, "--metric", "cpu", recording), Calls(plateau, "out")
    assert (after.metric, after.unit, after.total) == ("cpu", "nanoseconds", before.total)
    assert self_costs(after) == self_costs(before)
    assert annotate("out").total() == before.total


def test_writing_a_very_deep_stack(plateau):
    stack = ";".join(f"f{i % 100}" for i in range(200000))
    run(plateau, "convert", "--to", "callgrind", "-o", "out", "-", input=f"main;{stack} 7\n")
    costs = Calls(plateau, "out").costs()
    assert (len(costs), costs["main"], costs["f50"], costs["f99"]) == (101, (0, 7), (0, 7), (7, 7))
