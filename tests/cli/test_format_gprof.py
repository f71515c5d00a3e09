"""gmon.out and gprof's report of it, against gprof and against figures worked out by hand."""

import re
import struct
from pathlib import Path

import pytest
from edges import Calls, roots
from harness import ROOT, Profile, need, run

REPORT = (ROOT / "tests" / "data" / "small.gprof").read_text()
MS = 10**6
COUNTS = {
    ("main", "repeat"): 1,
    ("main", "descend"): 1,
    ("main", "ping"): 1,
    ("repeat", "spin"): 30,
    ("descend", "descend"): 4,
    ("descend", "spin"): 1,
    ("ping", "pong"): 9,
    ("pong", "ping"): 9,
    ("pong", "spin"): 9,
}


def with_program(read, plateau, program, *arguments, **options):
    """Calls `read` as usual, and tells plateau which program wrote gmon.out."""
    return read(plateau, *arguments, "--exe", program, **options)


def counts(calls):
    return {pair: count for pair, (count, _) in calls.calls().items()}


@pytest.fixture
def program(workshop):
    return workshop.build("gcc", "call_counts.c", "-O1", "-pg")


@pytest.mark.parametrize("flags", [("-O1",), ("-O0", "-no-pie", "-g0")])
def test_against_gprof(plateau, workshop, flags):
    program = workshop.build("gcc", "call_counts.c", "-pg", *flags)
    run(program, 4000000)
    report = run(need("gprof"), program).stdout
    Path("report").write_text(report)
    data, text = with_program(Calls, plateau, program, "gmon.out"), Calls(plateau, "report")
    entries = re.findall(r"^\[\d+\] +[\d.]+ +([\d.]+) +([\d.]+) +[\d+]* +(\w+) \[", report, re.M)
    assert {"main", "repeat", "descend", "spin"} <= {name for *_, name in entries}
    for calls in data, text:
        assert (calls.metric, calls.warnings) == ("cpu", [])
        assert counts(calls) == COUNTS
        for own, children, name in entries:
            expected = float(own) * 1e9, (float(own) + float(children)) * 1e9
            assert calls.costs()[name] == pytest.approx(expected, rel=0.02, abs=15 * MS)
    assert data.total > 0
    assert with_program(Calls, plateau, program, "--metric", "samples", "gmon.out").total * 10 * MS == data.total


def gmon_of(program, samples, arcs):
    """A file with chosen figures, each sample in the middle of its function."""
    symbols = run(need("nm"), program).stdout
    at = {name: int(address, 16) for address, name in re.findall(r"^(\w+) [tT] (\w+)$", symbols, re.M)}
    bins = [0] * ((at["etext"] + 3) // 4)
    for name, count in samples.items():
        bins[at[name] // 4 + 2] = count
    data = struct.pack("<4sI12xBQQII15sc", b"gmon", 1, 0, 0, 4 * len(bins), len(bins), 100, b"seconds", b"s")
    data += struct.pack(f"<{len(bins)}H", *bins)
    return data + b"".join(struct.pack("<BQQI", 1, at[a] + 8, at[b] + 8, count) for (a, b), count in arcs.items())


def test_time_flows_through_cycles(plateau, program):
    Path("gmon.out").write_bytes(gmon_of(program, {"spin": 400, "ping": 20, "pong": 30, "descend": 5}, COUNTS))
    Path("report").write_text(run(need("gprof"), "-b", program).stdout)
    totals = {"main": 4550, "spin": 4000, "repeat": 3000, "ping": 1400, "pong": 1200, "descend": 150}
    for path in "gmon.out", "report":
        calls = with_program(Calls, plateau, program, path)
        assert {name: total / MS for name, (_, total) in calls.costs().items()} == totals
        assert calls.calls()["main", "ping"] == (1, 1400 * MS)
        assert with_program(roots, plateau, program, path) == {"main"}
    assert with_program(Calls, plateau, program, "--metric", "calls", "gmon.out").functions["spin"]["self"] == 40


def test_gmon_needs_the_right_program(plateau, program, build_once):
    data = gmon_of(program, {"spin": 7}, COUNTS)
    Path("gmon.out").write_bytes(data)
    assert "--exe PROGRAM" in run(plateau, "top", "gmon.out", status=2).stderr
    assert "No such file" in with_program(run, plateau, "absent", "top", "gmon.out", status=1).stderr
    assert "not an ELF file" in with_program(run, plateau, "gmon.out", "top", "gmon.out", status=1).stderr
    assert "doesn't seem to be from" in with_program(Calls, plateau, build_once("cpu_of.c"), "gmon.out").warnings[0]

    Path("cut").write_bytes(data[:-5])
    cut = with_program(Calls, plateau, program, "cut")
    assert (cut.total, len(cut.calls())) == (70 * MS, len(COUNTS) - 1) and "ends early" in cut.warnings[0]
    Path("damaged").write_bytes(data + b"\x09")
    assert f"offset {len(data)}" in with_program(run, plateau, program, "top", "damaged", status=1).stderr


def test_either_table_alone(plateau):
    flat, graph = REPORT.split("Call graph")
    assert Calls(plateau, "-", input=graph).costs() == Calls(plateau, "-", input=REPORT).costs()
    calls = Calls(plateau, "-", input=flat)
    assert (calls.functions["spin"]["self"], calls.functions["spin"]["calls"]) == (520 * MS, 40)


def test_indices_too_wide_for_their_column(plateau):
    wide = REPORT.replace("\n[3]  ", "\n[10003").replace("[3]", "[10003]")
    assert Calls(plateau, "-", input=wide).rows == Calls(plateau, "-", input=REPORT).rows


def test_bsd_layout_and_namesakes(plateau):
    text = """
                                  called/total       parents
index  %time    self descendents  called+self    name    	index
                                  called/total       children
                                                     <spontaneous>
[1]    100.0    0.10        0.20                 init [1]
                0.20        0.00       3/3           init [2]
                0.00        0.00       4/4           operator[](int) (9)
-----------------------------------------------
                0.20        0.00       3/3           init [1]
[2]     66.7    0.20        0.00       3         init [2]
-----------------------------------------------
  %   cumulative   self              self     total
 time   seconds   seconds    calls  ms/call  ms/call  name
 50.0       0.30     0.30                             mcount (7)
 33.3       0.50     0.20        3    66.67    66.67  init [2]
 16.7       0.60     0.10                             init [1]
"""
    calls = Calls(plateau, "-", input=text)
    assert {name: own / MS for name, (own, _) in calls.costs().items() if own} == {
        "mcount": 300,
        "init": 100,
        "init [2]": 200,
    }
    assert counts(calls) == {("init", "init [2]"): 3, ("init", "operator[](int)"): 4}


def test_reports_as_people_have_them(plateau):
    clean = Calls(plateau, "-", input=REPORT)
    Path("changed").write_bytes(("Run 2\n" + REPORT.replace(".", ",").replace("\n", "\r\n\r\n")).encode("utf-16"))
    changed = Calls(plateau, "changed")
    assert (changed.rows, changed.warnings) == (clean.rows, [])
    assert Profile(plateau, "changed").samples == 52
    cut = Calls(plateau, "-", input=REPORT[: REPORT.index("[3]     75.0")])
    assert cut.total == clean.total and "ends early" in cut.warnings[0]
    assert "first is line 6" in Calls(plateau, "-", input=REPORT.replace("0.52     0.52", "0.52     ?")).warnings[0]
