"""Python's frames, in each version and kind of installation."""

import json
import os
import re
import shutil
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import pytest
from harness import ROOT, TARGETS, alone, line_of, margin, need, run, started, together
from runtimes import runtime, versions

pytestmark = together
SCRIPTS = TARGETS / "python"
VERSIONS = [*versions("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"), *versions("3.13t", "3.14t")]
IS_THOROUGH = bool(os.environ.get("EVERY_RUNTIME"))
if not IS_THOROUGH:
    VERSIONS.remove("3.13t")
OLDEST, NEWEST = "3.9", "3.15"
every_version = pytest.mark.parametrize("version", VERSIONS)


def home(version):
    return runtime(f"python-freethreading={version[:-1]}" if version.endswith("t") else f"python={version}")


def python(version):
    return home(version) / "bin" / "python"


@pytest.fixture(scope="session")
def scripts(workshop):
    """Where any user can read them."""
    return Path(shutil.copytree(SCRIPTS, workshop.folder / "python"))


def folded(profile, *options):
    """Each stack's value, by its frames' names with a semicolon at both ends."""
    lines = run(profile.plateau, "convert", "--to", "folded", *options, profile.path).stdout.splitlines()
    return Counter({f";{stack};": int(value) for stack, value in (line.rsplit(" ", 1) for line in lines)})


def under(stacks, pattern):
    return sum(value for stack, value in stacks.items() if re.search(f";(?:{pattern});", stack))


def assert_all_read(profile, is_burst=False):
    profile.assert_whole(is_burst)
    unread = run(profile.plateau, "convert", "--to", "folded", "--label", "unread", profile.path, status=None).stdout
    assert sum(int(line.split()[-1]) for line in unread.splitlines()) <= max(3, 0.01 * profile.samples), unread


def assert_shares(profile, spent):
    """Returns the largest error."""
    assert_all_read(profile)
    stacks = folded(profile, "--metric", "cpu")
    seen = {name: under(stacks, f"main;{re.escape(name)}") for name in spent}
    errors = []
    for name in spent:
        share = spent[name] / sum(spent.values())
        errors.append(abs(seen[name] / sum(seen.values()) - share))
        assert errors[-1] <= max(0.03, margin(share, profile.samples)), name
    assert under(stacks, r"Grid\.relax;Grid\.relax\.<locals>\.step;spin") > 0.9 * seen["Grid.relax"]
    assert under(stacks, "order;größe;spin") > 0.7 * seen["order"]
    assert under(stacks, r"digest;.*;SHA512_Update") > 0.7 * seen["digest"]
    assert profile.hottest_line("spin") == ("shares.py", line_of("python/shares.py", "spin"))
    assert profile.hottest_line("digest", "total") == ("shares.py", line_of("python/shares.py", "digest"))
    return max(errors)


@every_version
def test_shares_names_and_lines(recorder, scripts, version):
    seconds, options = (8, ["-F", "2000"]) if IS_THOROUGH else (0.6, [])
    profile = recorder.record(python(version), scripts / "shares.py", seconds, options=options)
    error = assert_shares(profile, json.loads(profile.done.stdout.splitlines()[-1]))
    print(f"{profile.samples} samples, {profile.info['truncated']} truncated, largest error {error:.2%}")
    if IS_THOROUGH:
        assert margin(0.5, profile.samples) <= 0.03, "too few samples for a bound of 3 points"
    assert not under(folded(profile), "<module>;(.*;)?_PyEval_EvalFrameDefault")
    shown = folded(profile, "--plumbing")
    assert under(shown, "order;.*builtin_sorted.*;_PyEval_EvalFrameDefault.*;größe") > 0.9 * under(shown, "größe") > 0


def test_shares_hold_when_the_tracer_is_short_of_cpu(ptrace_recorder, scripts, folder):
    """It would get the CPU back each time that the script reads its clock, and see mostly what follows."""
    recorders = [replace(ptrace_recorder, output=folder / f"{i}.plateau") for i in range(2)]
    pinned = [need("taskset"), "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    script = ["-F", "4000", "--", python(OLDEST), scripts / "shares.py", 1.5]
    with started(*pinned, *recorders[0].command(*script)) as other:
        outputs = [run(*pinned, *recorders[1].command(*script)).stdout, other.communicate()[0]][::-1]
    for recorder, output in zip(recorders, outputs, strict=True):
        assert_shares(recorder.profile(), json.loads(output.splitlines()[-1]))


def test_attaching_to_the_distributions_python_in_a_virtual_environment(any_recorder, scripts, folder):
    if not Path("/usr/bin/python3").exists():
        pytest.skip("/usr/bin/python3 is not installed")
    run("/usr/bin/python3", "-m", "venv", "--without-pip", "--copies", "venv")
    with started(*any_recorder.target(folder / "venv/bin/python", scripts / "shares.py", 0.6, "wait")) as target:
        assert target.stdout.readline() == "ready\n"
        with started(*any_recorder.command("-p", target.pid)) as recording:
            any_recorder.wait_until_recording()
            spent = json.loads(target.communicate("\n")[0])
            assert recording.wait() == 0
    assert_shares(any_recorder.profile(), spent)


def test_threads_are_found_in_another_pid_namespace(perf_recorder, scripts):
    inside = [need("unshare"), "--map-root-user", "--pid", "--fork"]
    if run(*inside, "true", status=None).returncode:
        pytest.skip("namespaces can't be made")
    profile = perf_recorder.record(*inside, python(OLDEST), scripts / "shares.py", 0.2)
    assert_all_read(profile)
    assert profile.count("spin") > 50


@pytest.mark.parametrize("version", versions("3.9", "3.10", "3.11", "3.12", "3.13", "3.14"))
def test_an_embedded_interpreter_alternates_with_c(ptrace_recorder, build_once, version):
    lib, include = home(version) / "lib", home(version) / "include" / f"python{version}"
    program = build_once("python/embed.c", f"-I{include}", f"-L{lib}", f"-Wl,-rpath,{lib}", f"-lpython{version}")
    profile = ptrace_recorder.record(program, env=os.environ | {"PYTHONHOME": str(home(version))})
    assert_all_read(profile)
    assert profile.count("main", "<module>", "outer", "c_middle", "inner", "c_leaf") == profile.count("c_leaf") > 100


@every_version
def test_frames_are_never_of_another_moment(perf_recorder, scripts, version):
    profile = perf_recorder.record(python(version), scripts / "alternate.py", 1.5, options=["-F", "5000"])
    assert_all_read(profile, is_burst=True)
    count = partial(under, folded(profile))
    assert min(map(count, ["p;x", "q;y", "made_a;<module>;in_a", "made_b;<module>;in_b"])) > 0
    assert count("p;(.*;)?y|q;(.*;)?x|main;[xy]|made_a;.*in_b|made_b;.*in_a") == 0
    count = partial(under, folded(profile, "--plumbing"))
    assert count("builtin_sum;(.*;)?x") > 0
    assert count("builtin_sum;(.*;)?[ypq]|builtin_any;(.*;)?[xpq]") == 0


@every_version
def test_reloaded_code_has_its_new_lines(ptrace_recorder, scripts, version):
    profile = ptrace_recorder.record(python(version), scripts / "reloaded.py")
    for caller, line, stale in ("old", 2, 24), ("new", 24, 2):
        rows = profile.top("--by", "line", "--focus", f"^{caller}$")["rows"]
        lines = {row["line"] for row in rows if row["name"] == "work"}
        assert line in lines and stale not in lines


@every_version
def test_a_subinterpreter_is_under_the_code_that_runs_it(perf_recorder, scripts, version):
    profile = perf_recorder.record(python(version), scripts / "interpreters.py")
    assert_all_read(profile)
    cpu = partial(under, folded(profile, "--metric", "cpu"))
    for caller, name in ("on_main", "first"), ("on_thread", "second"):
        assert cpu(f"{caller};host;(.*;)?<module>;{name}") == cpu(name) == pytest.approx(0.15e9, rel=0.3)


@alone
def test_each_relative_is_in_its_own_language(recorder, scripts, build_once):
    profile = recorder.record(python(NEWEST), scripts / "family.py", build_once("hot_main.c", "hot.c"), 0.2)
    profile.assert_whole()
    stacks = folded(profile, "--metric", "cpu")
    for pattern in "main;hot", "<module>;in_grandchild;work", "<module>;in_fork;work", "Thread.run;in_thread;work":
        assert under(stacks, pattern) == pytest.approx(0.2e9, rel=0.3), pattern


@every_version
def test_labels_and_waits(perf_recorder, scripts, version):
    profile = perf_recorder.record(python(version), scripts / "states.py")
    assert_all_read(profile)

    def assert_labelled(label, metric, having, lacking):
        every, some = folded(profile, "--metric", metric), folded(profile, "--metric", metric, "--label", label)
        assert under(some, having) > 0.7 * under(every, having) > 0
        assert under(some, lacking) <= 0.2 * under(every, lacking)

    assert_labelled("exception", "cpu", "recover", "compete|collect")
    assert_labelled("gc", "cpu", "<module>;collect", "compete|recover")
    if not version.endswith("t"):
        assert_labelled("gil=held", "cpu", "compete", "<module>;release")
        assert_labelled("gil=waiting", "wait", r"compete;work;\[waiting for the GIL]", "nap|Thread.join")
    waits = json.loads(run(profile.plateau, "waits", "--json", profile.path).stdout)["rows"]
    nap = next(row for row in waits if row["name"] == "nap" and row["reason"] == "sleep")
    assert nap["line"] == line_of("python/states.py", "nap")
    assert 0.1 < nap["time"] / 1e9 < 1.2 * float(profile.done.stdout)


@every_version
def test_tasks_are_under_those_that_await_them(ptrace_recorder, scripts, version):
    profile = ptrace_recorder.record(python(version), scripts / "tasks.py")
    running = partial(under, folded(profile))
    ways = ["await", "gather", "wait", "wait_for", "shield", "shielded_gather", "await_after_callbacks"]
    ways += ["group"] * (version not in ("3.9", "3.10"))
    counts = [running(f"serve;by_{way};(.*;)?crunch") for way in ways]
    assert min(counts) > 0 and sum(counts) >= 0.98 * running("crunch")
    assert not running("bystander;(.*;)?crunch")

    waiting = partial(under, folded(profile, "--metric", "wait", "--label", "syscall"))  # Not for a CPU.
    napping, listening = waiting("serve;naps;wait;_wait;nap;sleep"), waiting("listen;Event.wait")
    assert napping == pytest.approx(3 * listening, rel=0.25)
    assert 0.2 < (napping + listening) / 1e9 < 1.2 * float(profile.done.stdout)
    wall = profile.top("--metric", "wall")["total"]
    assert wall <= 1.1 * profile.info["duration_ns"]


def test_a_stack_past_the_limit_is_truncated(ptrace_recorder):
    script = """
import sys, time
def descend(depth):
    if depth:
        return descend(depth - 1)
    while time.process_time() < 0.2:
        sum(range(5000))
sys.setrecursionlimit(100_000)
descend(20_000)"""
    profile = ptrace_recorder.record(python(NEWEST), "-c", script, options=["-F", "100", "--mode", "cpu"])
    cut = [stack for stack in profile.stacks() if stack[:2] == ("[truncated]", "descend")]
    assert {stack.count("descend") for stack in cut} == {16384}
    assert "Python frames are missing" not in profile.done.stderr


def test_explain_and_list_name_the_line_that_hashes(perf_recorder, scripts):
    profile = perf_recorder.record(python(NEWEST), scripts / "hashing.py", options=["--mode", "cpu"])
    line = line_of("python/hashing.py", "hash")
    finding = json.loads(run(profile.plateau, "explain", "--json", profile.path).stdout)["findings"][0]
    assert finding["own_caller"] == {"name": "fingerprints", "file": str(scripts / "hashing.py"), "line": line}
    assert finding["share"] > 0.5
    listing = run(profile.plateau, "list", "fingerprints", profile.path).stdout
    assert re.search(rf"%.* {line} .*hashlib.sha512\(record\)", listing), listing


def assert_native_with_a_warning(profile, reason):
    assert len(re.findall("Python frames are missing", profile.done.stderr)) == 1
    missing = re.search(rf"Python frames are missing from (\d+) of \d+ stacks: .*{reason}", profile.done.stderr)
    unread = folded(profile, "--label", "unread")
    assert 0.3 * profile.samples < under(unread, "_PyEval_EvalFrameDefault") <= int(missing[1])
    assert not profile.count("spin")
    profile.assert_whole()


def test_an_unknown_version_keeps_its_native_frames(perf_recorder, scripts, folder):
    image = python(NEWEST).read_bytes()
    future = re.sub(rb"(?s)(xdebugpy..)\x0f\x03", lambda match: match[1] + b"\x63\x03", image)
    (folder / "python").write_bytes(future)
    (folder / "python").chmod(0o755)
    environment = os.environ | {"PYTHONHOME": str(home(NEWEST))}
    profile = perf_recorder.record(folder / "python", scripts / "shares.py", 0.2, env=environment)
    assert_native_with_a_warning(profile, "is version 3.99, and plateau reads the releases of 3.9 to 3.15")


def test_frames_that_make_no_sense_are_dropped_and_counted(ptrace_recorder, scripts):
    assert_native_with_a_warning(ptrace_recorder.record(python(NEWEST), scripts / "damaged.py"), "changing when read")


def test_without_ptrace_only_waits_have_names(signal_recorder, perf_recorder, scripts):
    for recorder in signal_recorder, replace(perf_recorder, restrictions=("ptrace",)):
        profile = recorder.record(python(NEWEST), scripts / "states.py")
        assert_native_with_a_warning(profile, "waiting, or that ptrace has stopped")
        assert under(folded(profile, "--metric", "wait"), "<module>;nap") > 0.1e9
        assert not profile.count("work")


@pytest.mark.parametrize("version", [*VERSIONS, "3.15t"])
def test_layouts_match_the_headers(build_once, version):
    table = (ROOT / "src/runtime/python/layouts.def").read_text()
    column = re.search(r"/\*((?: +3\.\d+t?)+) \*/", table)[1].split().index(version)
    rows = [row.replace(",", " ").split() for row in re.findall(r"^FIELD\((.*)\)$", table, re.MULTILINE)]
    # The same headers serve both kinds of build.
    include = next(home(version.rstrip("t") if version == "3.15t" else version).glob("include/python3*"))
    flags = [f"-I{include}", f"-I{include}/internal/mimalloc", *["-DPy_GIL_DISABLED=1"] * version.endswith("t")]
    printed = dict(line.split() for line in run(build_once("python/layout.c", *flags)).stdout.splitlines())
    assert {name: cells[column] for name, *cells in rows if cells[column] != "NO"} == printed


def shares_by_py_spy(program):
    """Of each function under refactor_string; and the number of samples."""
    spy = [runtime("py-spy") / "bin/py-spy", "record", "-r", 400, "-f", "raw", "-o", "spy", "--", *program]
    # It gives up on a target that is slow to start, and may fail after writing its file.
    assert any("Samples: " in run(*spy, status=None).stdout for _ in range(5))
    totals, count = Counter(), 0
    for line in Path("spy").read_text().splitlines():
        stack, value = line.rsplit(" ", 1)
        if "refactor_string (" in stack:
            count += int(value)
            totals.update(dict.fromkeys(re.findall(r"([^;]+) \([^;]*/(\w+\.py):", stack), int(value)))
    return Counter({key: total / count for key, total in totals.items()}), count


def shares_by_plateau(recorder, program):
    top = recorder.record(*program).top("--metric", "samples", "--focus", "refactor_string$")
    shares = Counter()
    for row in top["rows"]:
        shares[row["name"].split(".")[-1], Path(row["file"] or "").name] += row["total"] / top["total"]
    return shares, top["total"]


def median_of(runs):
    shares, counts = zip(*runs, strict=True)
    return Counter({key: median(each[key] for each in shares) for key in set().union(*shares)}), median(counts)


@alone
def test_shares_agree_with_py_spy(ptrace_recorder, monkeypatch):
    """On 2to3. A stall can stretch one pass of a run, so each side is the median of three runs."""
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    names = "cmd", "csv", "fractions", "netrc", "sched", "shlex"
    program = [python(OLDEST), "-m", "lib2to3", *(home(OLDEST) / f"lib/python3.9/{name}.py" for name in names)]
    theirs, their_count = median_of(shares_by_py_spy(program) for _ in range(3))
    ours, our_count = median_of(shares_by_plateau(ptrace_recorder, program) for _ in range(3))
    compared = [
        key for key, share in theirs.items() if 0.1 < share < 0.9 and key[0] not in ("match", "generate_matches")
    ]
    assert len(compared) >= 5
    for key in compared:
        assert ours[key] == pytest.approx(theirs[key], abs=margin(0.5, 1 / (1 / their_count + 1 / our_count))), key
