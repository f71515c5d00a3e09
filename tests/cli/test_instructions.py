"""record --mode instructions."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import Profile, line_of, need, run, started, together

pytestmark = together
MODE = ("record", "--mode", "instructions")


@pytest.fixture
def counted(build_once):
    need("valgrind")
    return build_once("counted.c", "-O0")


@pytest.fixture
def count(plateau, counted, folder):
    def record(steps, *options, output="out.plateau", program=counted, **run_options):
        done = run(plateau, *MODE, "-o", output, *options, "--", program, steps, **run_options)
        return Profile(plateau, folder / output, done)

    return record


def selves(profile, *options):
    return {row["name"]: row["self"] for row in profile.top(*options)["rows"]}


def units(profile):
    """How often the line of 1,000 instructions ran."""
    line = line_of("counted.c", "thousand")
    rows = profile.top("--by", "line")["rows"]
    return sum(row["self"] for row in rows if row["name"] == "unit" and row["line"] == line) / 1000


def test_agrees_with_callgrind_annotate(count, counted):
    profile = count("uurm", "--cache-sim", "--branch-sim")
    caches = "--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64", "--branch-sim=yes"
    options = "--tool=callgrind", "--vgdb=no", "--separate-recs=1", "--callgrind-out-file=theirs"
    run("valgrind", *options, *caches, counted, "uurm")
    for event, metric in ("Ir", "instructions"), ("D1mr", "l1_read_misses"), ("Bc", "branches"):
        text = run(need("callgrind_annotate"), "--threshold=100", "--auto=no", f"--show={event}", "theirs").stdout
        found = re.findall(r"^ *([\d,]+) .*counted\.c:(\w+)", text, re.MULTILINE)
        theirs = {name: int(cost.replace(",", "")) for cost, name in found}
        ours = selves(profile, "--metric", metric)
        assert theirs["stride"] >= 3 * 4096
        assert {name: ours.get(name, 0) for name in theirs} == theirs

    top = profile.top()
    assert top["total"] == int(re.search(r"^totals: (\d+)", Path("theirs").read_text(), re.MULTILINE)[1])
    assert (top["metric"], top["rows"][0]["self_ci"], units(profile)) == ("instructions", None, 2)
    assert f"counted {top['total']:,} instructions in 1 process\n" in profile.done.stderr
    assert profile.ask("explain").startswith("Shares are of its instructions.\nCounted exactly.\n")
    assert "1+1,972" in profile.ask("graph", "--function", "fib")
    assert re.search(r"2,000 .*LINE: thousand", profile.ask("list", "unit"))
    assert json.loads(profile.ask("explain", "--json"))["findings"][0]["function"] == "stride"
    assert "stride" in profile.ask("flame", "-o", "flame.svg") + Path("flame.svg").read_text()


def test_counts_each_thread_child_and_program_once(count, folder):
    scratch = folder / "100% scratch"
    scratch.mkdir()
    Path(".valgrindrc").write_text("--collect-atstart=no\n")
    profile = count("utfsueueuou", env=os.environ | {"TMPDIR": scratch.name, "VALGRIND_OPTS": "--instr-atstart=no"})
    # On a machine so busy that plateau misses a whole start of Valgrind, it must say so.
    assert units(profile) == 8 or "was held up" in profile.done.stderr
    assert profile.info["processes"] == 4
    assert "killed" not in profile.done.stderr
    assert sorted(path.name for path in folder.rglob("*")) == [".valgrindrc", scratch.name, "out.plateau"]


def test_diff_sees_one_instruction(plateau, count, counted, build_once):
    def diff(*words, status=0):
        return json.loads(run(plateau, "diff", "--json", "--fail-above", "0", *words, status=status).stdout)

    shutil.copy(counted, "app")
    run(plateau, *MODE, "--repeat", "2", "-o", "base", "--", "./app", "u")
    shutil.copy(build_once("counted.c", "-O0", "-DONE_MORE"), "app")
    run(plateau, *MODE, "--repeat", "2", "-o", "new", "--", "./app", "u")

    same = diff("base.1", "base.2")
    assert (same["verdict"], same["basis"], same["gate"]) == ("no-change", "absolute", "passed")
    assert not any(row["significant"] for row in same["rows"])
    for files in ("base.1", "new.1"), ("--base", "base.1", "base.2", "--new", "new.1", "new.2"):
        worse = diff(*files, status=3)
        changed = {row["name"]: row["self_new"] - row["self_base"] for row in worse["rows"]}
        assert worse["verdict"] == "regressed"
        assert {name: change for name, change in changed.items() if change} == {"tuned": 1}
    assert diff("new.1", "base.1")["verdict"] == "improved"
    text = run(plateau, "diff", "--fail-above", "0.01", "base.1", "new.1").stdout
    assert ", +1.\nThe clearest change: tuned" in text
    assert "chance" not in text


def test_output_and_status_pass(count):
    done = count("7", status=7).done
    assert done.stdout == "out\n"
    assert [line for line in done.stderr.splitlines() if not line.startswith("plateau: ")] == ["err"]


def test_a_crash_keeps_its_counts(count):
    profile = count("uuc", status=128 + signal.SIGSEGV)
    assert units(profile) == 2
    assert "Segmentation fault" in profile.done.stderr
    assert os.listdir() == ["out.plateau"]


def test_a_signal_is_passed_on(plateau, counted):
    with started(plateau, *MODE, "-o", "out", "--", counted, "uw") as process:
        assert process.stdout.readline() == "waiting\n"
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert units(Profile(plateau, "out")) == 1


def test_no_counts_are_no_profile(plateau, counted):
    Path("out").write_text("earlier")
    with started(plateau, *MODE, "-o", "out", "--", counted, "pw") as process:
        os.kill(int(process.stdout.readline()), signal.SIGKILL)
        assert process.wait() == 128 + signal.SIGKILL
        assert "wrote no counts" in process.stderr.read()
    assert Path("out").read_text() == "earlier"


def test_without_valgrind(plateau, folder):
    done = run(plateau, *MODE, "--", "/bin/true", status=125, env={"PATH": str(folder)})
    assert "apt install valgrind" in done.stderr
    assert not os.listdir()


@pytest.mark.parametrize("option", ["-F 99", "-d 1", "--engine ptrace", "--event faults", "-a", "--cgroup ."])
def test_refuses_what_makes_no_sense(plateau, option):
    assert option.split()[0] in run(plateau, *MODE, *option.split(), "--", "true", status=2).stderr


def test_refuses_to_attach_or_to_simulate_alone(plateau):
    assert "-p can't go with" in run(plateau, *MODE, "-p", os.getpid(), status=2).stderr
    assert "--mode instructions" in run(plateau, "record", "--cache-sim", "--", "true", status=2).stderr
