"""`record --mode calls`: exact counts, beside time from real stacks."""

import json
import math
import os
import re
import shutil
import signal
from collections import Counter

import pytest
from harness import Profile, also_signal, need, run, together

pytestmark = together
CALLS = ("--mode", "calls")
COUNTING = "[counting calls]"
HOOKED = "-finstrument-functions"


def fib_calls(n):
    """Of fib by itself, in one fib(n)."""
    before, now = 0, 0
    for _ in range(n - 1):
        before, now = now, before + now + 2
    return now


def record(plateau, *command, output="out.plateau", **options):
    return Profile(plateau, output, run(plateau, "record", *CALLS, "-o", output, "--", *command, **options))


def graph_of(profile, *options):
    graph = json.loads(profile.ask("graph", "--json", "-n", "0", "--metric", "cpu", *options))
    return {function["name"]: function for function in graph["functions"]}


def edges_of(profile):
    return {
        (caller["name"], name): caller["calls"]
        for name, function in graph_of(profile).items()
        for caller in function["callers"]
        if caller["calls"]
    }


def counts_of(profile, *options):
    return {row["name"]: row["self"] for row in profile.top("--metric", "calls", *options)["rows"]}


def printed(profile):
    return {name: int(value, 0) for name, value in re.findall(r"^(\w+)=(\w+)$", profile.done.stdout, re.MULTILINE)}


def library(build, name, *flags):
    return build("calls_library.c", "-shared", "-fPIC", f"-DNAME={name}", *flags, name=f"lib{name}.so")


@pytest.fixture
def target(build_once):
    return build_once("calls.c", "-O0", "-pg")


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-O0 -pg -fno-pie -no-pie"),
        ("gcc", "-O2 -pg"),
        ("gcc", "-O2 -pg -mfentry"),
        ("gcc", f"-O2 {HOOKED}"),
        ("gcc", f"-O2 -g0 {HOOKED} -fno-pie -no-pie"),
        ("gcc", f"-O0 -pg {HOOKED}"),
        ("clang", "-O0 -pg"),
        ("clang", "-O2 -pg -mfentry -fno-pie -no-pie"),
        ("clang", f"-O2 {HOOKED}"),
    ],
)
def test_each_way_of_building_gives_the_exact_edges(plateau, workshop, folder, compiler, flags):
    if os.uname().machine != "x86_64":
        flags = flags.replace("-mfentry", "")
    program = workshop.build(compiler, "calls.c", *flags.split())
    profile = record(plateau, program, "no_timer", "arguments", "shapes", "threads", "15", "signals")
    edges, counts, said = edges_of(profile), counts_of(profile), printed(profile)
    assert edges["main", "shapes"] == edges["shapes", "fib"] == edges["shapes", "ping"] == counts["main"] == 1
    assert edges["worker", "fib"] == counts["worker"] == 8
    assert edges["fib", "fib"] == fib_calls(20) + 8 * fib_calls(15)
    assert edges["ping", "pong"] == edges["pong", "ping"] == 50
    assert edges["shapes" if "-g0" in flags else "inlined", "leaf"] == 700
    assert edges.get(("shapes", "inlined")) == (700 if HOOKED in flags else None)
    assert (counts["weigh"], counts["handler"]) == (2, said["handled"])
    assert edges["on_either_side", "leaf"] == said["either_side"]
    assert "counted" not in profile.done.stderr
    assert [path.name for path in folder.iterdir()] == ["out.plateau"]


def test_fib_35_alone_and_in_eight_threads(plateau, target):
    profile = record(plateau, target, "fib")
    fib = graph_of(profile)["fib"]
    assert (fib["calls"], fib["recursive_calls"]) == (1, 29_860_702)
    assert edges_of(profile)["main", "fib"] == 1
    assert re.search(r" 1\+29,860,702 .* fib\b", profile.ask("graph"))
    fib = graph_of(record(plateau, target, "threads", "35"))["fib"]
    assert (fib["calls"], fib["recursive_calls"]) == (8, 8 * 29_860_702)


@also_signal
def test_time_follows_the_samples_and_not_the_counts(recorder, target):
    profile = recorder.record(target, "split", "tiny", "threads", "3", options=CALLS)
    said, graph = printed(profile), graph_of(profile)
    callers = {caller["name"]: caller for caller in graph["work"]["callers"]}
    assert {name: caller["calls"] for name, caller in callers.items()} == {
        name: said[f"{name}_calls"] for name in ("often", "seldom")
    }
    assert said["often_calls"] > 5 * said["seldom_calls"]
    share = said["seldom_ns"] / (said["often_ns"] + said["seldom_ns"])
    bound = 6 * math.sqrt(share * (1 - share) / profile.count("work"))
    assert callers["seldom"]["total"] / graph["work"]["total"] == pytest.approx(share, abs=bound)
    assert graph["worker"]["calls"] == 8
    assert profile.ask("explain", "--metric", "calls").startswith("Shares are of its calls.\n")
    assert profile.ask("explain", "--metric", "cpu").startswith("It ")
    findings = json.loads(profile.ask("explain", "--json", "-n", "0", "--metric", "cpu"))["findings"]
    own_share = sum(each["share"] for each in findings if each["function"] in ("leaf", "tiny"))
    assert own_share <= profile.shares()["tiny"] - profile.shares()[COUNTING] / 2

    # Counting has a frame of its own, on whole stacks, and is no part of a call's cost.
    profile.assert_whole()
    assert profile.count("main", "tiny", "leaf", COUNTING) > 0
    assert not [name for name in graph if "mcount" in name or "pl_cache" in name]
    assert all(COUNTING not in stack[:-1] for stack in profile.stacks())
    leaf = graph["leaf"]
    counting = sum(callee["total"] for callee in leaf["callees"] if callee["name"] == COUNTING)
    assert leaf["calls"] == said["tiny_calls"]
    assert leaf["per_call"] == pytest.approx((leaf["total"] - counting) / leaf["calls"], rel=1e-3)
    assert leaf["self_per_call"] == pytest.approx(leaf["self"] / leaf["calls"], rel=1e-3)
    assert re.search(r"[\d.]+ [mun]s +← seldom", profile.ask("graph", "--metric", "cpu"))
    drawing = profile.ask("graph", "--dot", "-n", "0", "--metric", "cpu")
    assert re.search(rf"{said['seldom_calls']:,} calls\\n[\d.]+ [mun]s each", drawing)


def test_children_and_short_lived_threads_are_all_counted(plateau, target):
    edges = edges_of(record(plateau, "sh", "-c", f"{target} family crowd & {target} crowd; wait"))
    assert edges["in_family", "leaf"] == 6_000_000
    assert (edges["worker", "fib"], edges["fib", "fib"]) == (2400, 2400 * fib_calls(3))


@pytest.mark.parametrize("flag", ["-pg", HOOKED])
def test_libraries_that_take_each_others_place_keep_their_counts(plateau, build_once, flag):
    first, other, linked = (library(build_once, name, flag) for name in ("first", "other", "linked"))
    program = build_once("calls.c", "-Wl,--no-as-needed", str(linked))  # It counts nothing itself.
    profile = record(plateau, program, "load", linked, "1", "load", first, "3", "load", other, "5", "load", first, "4")
    assert len(set(re.findall(r"loaded_at=(\w+)", profile.done.stdout)[1:])) == 1
    rows = profile.top("--metric", "calls")["rows"]
    assert {(os.path.basename(row["module"]), row["name"]): row["self"] for row in rows} == {
        (f"lib{name}.so", function): count
        for name, loads, times in [("linked", 1, 1), ("first", 2, 7), ("other", 1, 5)]
        for function, count in [("early", loads), ("entry", times), (name, 1000 * times)]
    }


@pytest.mark.parametrize(("end", "status"), [("_exit", 3), ("crash", 128 + signal.SIGSEGV), ("kill", 137)])
def test_counts_are_whole_however_it_ends(plateau, target, end, status):
    assert edges_of(record(plateau, target, "shapes", end, status=status))["fib", "fib"] == fib_calls(20)


def test_counts_survive_merging_and_converting_and_differ_exactly(plateau, target):
    base = record(plateau, target, "shapes", output="base.plateau")
    new = record(plateau, target, "shapes", "threads", "1", output="new.plateau")
    graph = graph_of(base)
    assert graph["ping"]["cycle"] == graph["pong"]["cycle"] == 1 and graph["fib"]["cycle"] is None
    assert "ping (cycle 1)" in base.ask("graph", "-n", "0")
    assert [caller["name"] for caller in graph["inlined"]["callers"]] == ["shapes"]
    assert counts_of(base, "--label", "caller=pong") == {"ping": 50}
    assert counts_of(base, "--until", "100") == {}

    run(plateau, "convert", base.path, new.path, "--to", "plateau", "-o", "both")
    assert edges_of(Profile(plateau, "both")) == Counter(edges_of(base)) + Counter(edges_of(new))
    for form in "pprof", "callgrind":
        run(plateau, "convert", base.path, "--to", form, "-o", form)
        assert {name: count for name, count in counts_of(Profile(plateau, form)).items() if count} == counts_of(base)
    assert edges_of(Profile(plateau, "callgrind")).items() >= edges_of(base).items()
    assert "leaf 700\n" in base.ask("convert", "--to", "folded", "--metric", "calls")

    assert base.top("--metric", "calls")["rows"][0]["self_ci"] is None
    diff = json.loads(run(plateau, "diff", "--json", "-n", "0", "--metric", "calls", base.path, new.path).stdout)
    changes = {row["name"]: row["self_new"] - row["self_base"] for row in diff["rows"] if row["significant"]}
    assert changes == {"fib": 8, "worker": 8}


def test_a_build_that_has_been_replaced_lends_no_names(plateau, build_once, target):
    """The file may be opened in time, or not. Its successor has its inode, and other code in the same places."""
    shutil.copy(target, "program")
    os.utime("program", (1, 1))  # Files' times may be a tick apart.
    successor = library(build_once, "first", "-pg")
    counts = counts_of(record(plateau, "sh", "-c", f"./program shapes; cat {successor} >program"))
    assert sum(counts.values()) == fib_calls(20) + 804
    assert not counts.keys() & {"entry", "first", "early"}


def test_what_cannot_be_counted_is_explained(plateau, build_once, target):
    profile = record(plateau, "true")
    assert re.search("no calls were counted.* -pg or -finstrument-functions", profile.done.stderr)
    assert "calls" not in profile.info["metrics"]
    assert f"{target} ran, but its calls weren't counted" in (
        record(plateau, need("env"), "-u", "PLATEAU_CALLS", target, "tiny").done.stderr
    )
    static = build_once("cpu_of.c", "-pg", "-static")
    assert re.search("statically linked.*gmon.out", run(plateau, "record", *CALLS, "--", static, status=125).stderr)
    assert "must start the program" in run(plateau, "record", *CALLS, "-p", os.getpid(), status=2).stderr
