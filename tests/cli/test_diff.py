"""plateau diff, and the runs that record --repeat makes for it."""

import json
import re
import signal
from pathlib import Path

import pytest
from harness import Profile, run, started, together

pytestmark = together

REGRESSED = 3
WORK = {"main;parse": 100, "main;lay_out": 60, "main;render": 40}


def folded(name, stacks, times=1):
    Path(name).write_text("".join(f"{stack} {count * times}\n" for stack, count in stacks.items()))
    return name


def sides(base, new):
    """A run of WORK for each factor."""
    files = [
        [folded(f"{side}{i}", WORK, times) for i, times in enumerate(runs)] for side, runs in enumerate((base, new))
    ]
    return ["--base", *files[0], "--new", *files[1]]


@pytest.fixture
def diff(plateau):
    def compare(*arguments, status=0):
        result = json.loads(run(plateau, "diff", "--json", *arguments, status=status).stdout)
        result["marked"] = {row["name"] for row in result["rows"] if row["significant"]}
        result["rows"] = {row["name"]: row for row in result["rows"]}
        return result

    return compare


def reach(change):
    return (change["ci"][1] - change["ci"][0]) / 2


def test_the_same_work_at_two_rates_has_the_smaller_runs_uncertainty(diff):
    result = diff(folded("fast", WORK, 10), folded("slow", WORK), "--fail-above", "5")
    assert (result["basis"], result["verdict"], result["marked"]) == ("share", "no-change", set())
    assert reach(result["rows"]["parse"]["self_change"]) == pytest.approx(1.96 * (0.25 / 200) ** 0.5, rel=0.1)


def test_recordings_of_the_same_work_at_two_rates(plateau, diff, build_once):
    """The target counts its own CPU time, so the machine's speed plays no part."""
    for rate in 1000, 100:
        run(plateau, "record", "--mode", "cpu", "-F", rate, "-o", rate, "--", build_once("shares.c"), 1.95)
    result = diff(1000, 100)
    assert (result["basis"], result["metric"], result["verdict"]) == ("absolute", "cpu", "no-change")
    assert not result["marked"]
    assert reach(result["rows"]["half"]["total_change"]) == pytest.approx(1.96 * 100**0.5 * 1e7, rel=0.25)
    assert diff(1000, 100, "--metric", "samples")["basis"] == "share"
    refused = run(plateau, "diff", 1000, 100, "--metric", "samples", "--basis", "absolute", status=2)
    assert "different rates" in refused.stderr


def test_runs_of_different_length_are_not_a_regression(plateau):
    text = run(plateau, "diff", folded("short", WORK, 5), folded("long", WORK, 40), "--fail-above", "5").stdout
    assert text.startswith("No change")
    assert "Compares shares" in text and "only sampling noise" in text
    assert max(float(figure) for figure in re.findall(r"([\d.]+)%", text)) <= 100


def test_a_caller_carries_its_callees_change_and_a_vanished_function_is_shown(plateau, diff):
    files = folded("a", {"p;a": 20, "p;b": 20, "old": 15}), folded("b", {"p;a": 40, "p;b": 40})
    rows = diff(*files, "--basis", "absolute")["rows"]
    assert [rows["p"][key] for key in ("total_base", "total_new", "self_base", "self_new")] == [40, 80, 0, 0]
    assert (rows["old"]["presence"], rows["old"]["self_base"], rows["old"]["self_new"]) == ("removed", 15, 0)
    text = run(plateau, "diff", *files, "--basis", "absolute").stdout
    assert "old (removed)" in text and re.search(r"\+40\*? .* p$", text, re.MULTILINE)
    assert "old (new)" in run(plateau, "diff", *reversed(files)).stdout


@pytest.mark.parametrize(
    ("changed", "verdict", "gate"),
    [
        ({"main;render": 80}, "regressed", "tripped"),
        ({"main;parse": 200}, "regressed", "tripped"),
        ({"main;render": 46}, "regressed", "passed"),
        ({"main;parse": 20}, "improved", "passed"),
        ({"main;extra": 30}, "regressed", "tripped"),
    ],
)
def test_on_shares_the_verdict_follows_the_function_that_changed(diff, changed, verdict, gate):
    files = folded("a", WORK, 200), folded("b", WORK | changed, 200)
    result = diff(*files, "--fail-above", "5", status=REGRESSED if gate == "tripped" else 0)
    assert (result["verdict"], result["gate"]) == (verdict, gate)


def test_what_cannot_be_told_is_inconclusive(diff):
    assert diff(folded("a", {"f": 20, "g": 20}), folded("b", {"f": 21, "g": 19}))["verdict"] == "inconclusive"
    result = diff(folded("a", {"f": 5000, "g": 5000}), folded("b", {"f": 7000, "g": 3000}))
    assert (result["verdict"], result["marked"]) == ("inconclusive", {"f", "g"})


def test_a_renamed_function_is_not_a_regression(diff):
    result = diff(folded("a", {"f": 5000, "g": 5000}), folded("b", {"f": 5000, "h": 5010}), "--basis", "absolute")
    assert (result["verdict"], result["marked"]) == ("no-change", {"g", "h"})


def test_several_runs_are_judged_by_how_they_vary(diff):
    gate = "--basis", "absolute", "--fail-above"
    result = diff(*sides([80, 100, 120], [90, 110, 130]), *gate, "5")
    assert (result["verdict"], result["gate"], result["marked"]) == ("inconclusive", "unsure", set())
    steady = sides([99, 100, 101], [109, 110, 111])
    result = diff(*steady, *gate, "5", status=REGRESSED)
    assert (result["verdict"], result["noise"], result["total_base"]) == ("regressed", "runs", 20000)
    assert diff(*steady, *gate, "15%")["gate"] == "passed"
    assert diff(*sides([109, 110, 111], [99, 100, 101]), *gate, "0")["verdict"] == "improved"


def test_time_that_no_sample_saw_is_not_judged_as_if_sampled(diff):
    result = diff(folded("a", WORK, 5), folded("b", WORK | {"[not sampled]": 6}, 5), "--basis", "absolute")
    assert (result["rows"]["[not sampled]"]["self_new"], result["marked"]) == (30, set())


def test_filters_and_fractions_apply_to_both_sides(diff):
    result = diff(folded("a", {"m;f": 1.5, "m;g": 9}), folded("b", {"m;f": 3, "m;g": 9}), "--focus", "f")
    assert {name: (row["total_base"], row["total_new"]) for name, row in result["rows"].items()} == {
        "m": (1.5, 3),
        "f": (1.5, 3),
    }
    assert diff("a", folded("c", {"m;g": 9}), "--focus", "f")["verdict"] == "inconclusive"


def test_names_stay_text(plateau):
    stack = "main;a|b``<img>\x1b[31m@you"
    files = folded("a", WORK | {stack: 1}, 50), folded("b", WORK | {stack: 90}, 50)
    assert "\x1b" not in run(plateau, "diff", *files).stdout
    lines = run(plateau, "diff", "--markdown", *files).stdout.splitlines()
    assert lines[0].startswith(r"**Regressed:** ``` a|b``<img>\x1b[31m@you ``` went from")
    table = [line for line in lines if line.startswith("|")]
    assert table[2].startswith(r"| ``` a\|b``<img>\x1b[31m@you ``` |")
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in table} == {9}


@pytest.mark.parametrize(
    "arguments",
    ["a", "a a a", "--base a", "a --base a --new a", "a a --fail-above -1", "a a --fail-above nan", "a a --basis x"],
)
def test_wrong_usage(plateau, arguments):
    folded("a", WORK)
    assert "plateau diff --help" in run(plateau, "diff", *arguments.split(), status=2).stderr


def test_repeated_runs_of_two_builds(recorder, diff, build_once):
    builds = {"base": build_once("fixed_work.c"), "new": build_once("fixed_work.c", "-DSLOWER", name="other")}
    for side, program in builds.items():
        run(*recorder.command("--repeat", 2, "-o", f"{side}.plateau", "--", program, 40))
    result = diff("--base", "base.1.plateau", "base.2.plateau", "--new", "new.1.plateau", "new.2.plateau")
    assert (result["basis"], result["runs_base"], result["runs_new"]) == ("absolute", 2, 2)
    assert [result["rows"][name]["presence"] for name in ("main", "parse", "lay_out", "render")] == ["both"] * 4


def test_both_sides_take_one_metric(plateau, diff, build_once):
    run(plateau, "record", "-o", "busy", "--", build_once("fixed_work.c"), 10)
    run(plateau, "record", "-o", "asleep", "--", "sleep", 0.2)
    assert diff("busy", "asleep")["metric"] == diff("asleep", "busy")["metric"] == "wall"
    assert diff("busy", "asleep", "--metric", "cpu")["metric"] == "cpu"
    result = diff("asleep", folded("text", WORK))
    assert (result["metric"], result["basis"]) == ("samples", "share")


@pytest.mark.also_signal
def test_each_run_starts_as_the_first_did(recorder):
    Path("input").write_text("the input\n")
    script = "cat; ulimit -Sn; nice; grep -E '^Sig(Blk|Ign)|Cpus_allowed:' /proc/self/status; ls /proc/self/fd"
    limited = "sh", "-c", 'ulimit -Sn 200; exec "$@" <input', "sh"
    lines = run(*limited, *recorder.command("--repeat", 3, "--", "sh", "-c", script)).stdout.splitlines()
    assert lines[:2] == ["the input", "200"] and lines == lines[: len(lines) // 3] * 3
    assert Profile(recorder.plateau, "out.3.plateau").info["engine"] == recorder.engine


def test_a_failed_run_is_the_last(plateau):
    Path("runs.3").touch()
    done = run(plateau, "record", "--repeat", 4, "-o", "runs", "--", "sh", "-c", "mkdir once || exit 7", status=7)
    assert "stopped after run 2 of 4" in done.stderr and "runs.3 is left from earlier runs" in done.stderr
    assert not Path("runs.4").exists()
    assert "--repeat" in run(plateau, "record", "--repeat", 2, "--cgroup", "none", status=2).stderr


def test_an_interrupted_run_is_the_last(plateau):
    script = "trap 'exit 0' TERM; echo ready; while :; do sleep 0.01; done"
    with started(plateau, "record", "--repeat", 3, "--", "sh", "-c", script) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 128 + signal.SIGTERM
    assert [path.name for path in Path().glob("*.plateau")] == ["profile.1.plateau"]
