"""JavaScript frames in Node."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from harness import ROOT, TARGETS, Profile, let_run, line_of, margin, need, run, started, together
from runtimes import runtime, versions

pytestmark = together
EVERY = bool(os.environ.get("EVERY_RUNTIME"))
VERSIONS = versions(20, 22, 24, 26)
SHARES = {"half": 0.5, "third": 0.3, "fifth": 0.2}
SECONDS = 6 if EVERY else 0.5  # In 6 seconds, 3 points are 4.5 standard errors.
UNREAD = "[JavaScript]"
each_version = pytest.mark.parametrize("version", VERSIONS)


def node(version):
    return runtime(f"nodejs={version}") / "bin" / "node"


@pytest.fixture(scope="module")
def scripts(workshop):
    """Where any user may read them, in a folder whose name a URL must escape."""
    return shutil.copytree(TARGETS / "node", workshop.folder / "node scripts", dirs_exist_ok=True)


def stacks_under(profile, function):
    return Counter({stack: count for stack, count in profile.stacks().items() if function in stack})


def assert_read(profile, is_long=False):
    """At least 99% of stacks are whole, and as many are named. Short runs get room for chance."""
    most = 0.01 * profile.samples + (0 if is_long else 5)
    unread = stacks_under(profile, UNREAD)
    assert unread.total() <= most, unread.most_common(3)
    assert profile.info["truncated"] <= most


def assert_shares(profile):
    counts = {name: profile.count("round", "mix", name) for name in SHARES}
    total = sum(counts.values())
    assert total >= 30 and total >= 0.85 * stacks_under(profile, "round").total()
    for name, share in SHARES.items():
        assert counts[name] / total == pytest.approx(share, abs=0.03 if EVERY else margin(share, total))
        assert profile.hottest_line(name, "total") == ("shares.js", line_of("node/shares.js", name))
    assert profile.hottest_line("mix", "total")[1] in range(line_of("node/shares.js", "calls half"), 24)
    assert_read(profile, is_long=EVERY)
    error = max(abs(counts[name] / total - share) for name, share in SHARES.items())
    whole = 1 - (profile.info["truncated"] + stacks_under(profile, UNREAD).total()) / profile.samples
    print(f"{total} samples, largest error {100 * error:.2f} points, {whole:.2%} whole and named")  # Shown by -rP.


@each_version
def test_shares_of_inlined_functions(recorder, scripts, version, folder):
    """On a busy machine, the compiler's own threads might not get to it in time. And Node 24 would in the end
    replace the running loop with code that inlines the callers, and calls the three."""
    flags = ["--no-concurrent-recompilation", "--no-use-osr"]
    profile = recorder.record(node(version), *flags, scripts / "shares.js", SECONDS)
    assert_shares(profile)
    assert "half (inlined)" in profile.ask("top", "--metric", "cpu", "--focus", "^round$")
    assert list(folder.iterdir()) == [recorder.output]


@pytest.mark.parametrize(
    ("version", "tier"), sorted({*product(VERSIONS, ["interpreter", "baseline", "maglev"]), (24, "maglev")})
)
def test_shares_in_lower_tiers(perf_recorder, scripts, version, tier):
    flags = {"interpreter": ["--max-opt=0"], "baseline": ["--max-opt=1", "--sparkplug"], "maglev": ["--max-opt=2"]}[
        tier
    ]
    if tier == "maglev" and version < 24:  # These lack it, so try the interpreter's other kind of frame.
        flags = ["--interpreted-frames-native-stack", "--max-opt=0"]
    # Long enough that Node's start, whose code soon moves, is a small part.
    profile = perf_recorder.record(node(version), *flags, scripts / "shares.js", max(SECONDS, 1.5))
    assert_shares(profile)
    handlers = r";half;Builtins_\w+Handler"
    assert not re.search(handlers, profile.ask("convert", "--to", "folded"))
    assert ("the next call or check" in profile.done.stderr) == ((version, tier) == (24, "maglev"))
    if tier == "interpreter":
        assert re.search(handlers, profile.ask("convert", "--to", "folded", "--plumbing"))


def test_attaching(recorder, scripts):
    """The machine's own node is often one static program, where the others have a library."""
    version = int(run(need("node"), "-p", "parseInt(process.versions.node)").stdout)
    if version not in range(VERSIONS[0], VERSIONS[-1] + 1, 2):
        pytest.skip(f"plateau doesn't read Node {version}, which is the one on PATH")
    with started(*recorder.target(need("node"), scripts / "shares.js", 600)) as target:
        assert target.stdout.readline() == "ready\n"
        with started(*recorder.command("-p", target.pid)) as recording:
            recorder.wait_until_recording()
            let_run(target.pid, SECONDS)
            recording.terminate()
            recording.wait()
    assert_shares(recorder.profile())


@pytest.mark.parametrize(("engine", "version"), [("ptrace", VERSIONS[0]), *(("perf", each) for each in VERSIONS)])
def test_kinds_of_work(request, plateau, scripts, engine, version):
    profile = request.getfixturevalue(f"{engine}_recorder").record(node(version), scripts / "kinds.mjs", 0.15)
    assert_read(profile)
    compares = line_of("node/kinds.mjs", "compares")
    for frames in [
        ("repeat", "sorts", "Builtins_ArrayPrototypeSort"),
        (f"(anonymous) kinds.mjs:{compares}:33",),
        ("RegExp: (\\w+) \\d+x",),
        ("repeat", "evaluated"),
        ("repeat", "worksApart"),
        ("resumes", "repeat"),
        ("parses\U0001d4b3",),
    ]:
        assert profile.count(*frames) >= 5, frames
    assert profile.hottest_line("evaluated", "total") == ("made-up.js", 2)

    collecting = profile.ask("convert", "--to", "folded", "--label", "gc=yes")
    assert ";litters;" in collecting
    assert not re.search(r"^(?!.*v8::internal::)", collecting.strip(), re.MULTILINE)

    assert "numbers.slice().sort" in run(plateau, "list", "^sorts$", profile.path).stdout


@each_version
def test_blocked_threads(recorder, scripts, version):
    def places(profile):
        if "wait" not in profile.info["metrics"]:
            return set()
        return {(row["name"], row["line"]) for row in profile.top("--metric", "wait", "--idle", "--by", "line")["rows"]}

    wanted = {(name, line_of("node/blocks.js", name)) for name in ("reads", "sleeps")}
    with started(*recorder.command("--", node(version), scripts / "blocks.js")):
        recorder.wait_until_recorded(lambda profile: wanted <= places(profile), "both waits are recorded")
        folded = recorder.profile().ask("convert", "--to", "folded", "--metric", "wait", "--idle")
    assert re.search(r"^(?!\[truncated).*;reads;Builtins_ArrayMap;\(anonymous\) blocks.js:7:20;readSync;", folded, re.M)


def test_explain_names_the_line_in_an_anonymous_callback(perf_recorder, scripts):
    profile = perf_recorder.record(node(VERSIONS[-1]), scripts / "report.js", 2.5)
    builds = line_of("node/report.js", "builds")
    findings = json.loads(profile.ask("explain", "--json", "--metric", "cpu"))["findings"]
    finding = next(each for each in findings[:2] if "NumberFormatConstructor" in each["function"])
    assert finding["own_caller"] == {
        "name": f"(anonymous) report.js:{builds - 1}:21",
        "file": str(scripts / "report.js"),
        "line": builds,
    }
    assert finding["share"] > 0.2


def test_reused_addresses_do_not_keep_their_old_names(recorder, scripts):
    profile = recorder.record(node(VERSIONS[-1]), "--expose-gc", scripts / "churn.js", 0.5)
    pairs = Counter()
    for stack, count in profile.stacks().items():
        if found := re.search(r"caller(\d+);.*callee(\d+)", ";".join(stack)):
            pairs[found[1] == found[2]] += count
    assert pairs[True] >= 20
    assert pairs[False] <= (0 if recorder.engine == "ptrace" else 2 + 0.01 * pairs[True])


@pytest.mark.parametrize(
    ("version", "compiler"),
    sorted({*product(VERSIONS, ["Function"]), *product({24, VERSIONS[-1]}, ["Maglev"])}),
)
def test_invalidated_code_keeps_its_place(perf_recorder, scripts, version, compiler):
    command = [node(version), "--allow-natives-syntax", scripts / "invalidates.js", f"Optimize{compiler}OnNextCall"]
    profile = perf_recorder.record(*command)
    assert profile.count("outer", "caller", "invalidates", "repeat") >= 10
    assert not profile.count("bystander", "invalidates")
    for name, callee in ("outer", "caller"), ("caller", "invalidates"):
        assert profile.hottest_line(name, "total")[1] == line_of("node/invalidates.js", f"calls {callee}")


def test_workers_keep_their_own_lines(perf_recorder, scripts):
    profile = perf_recorder.record(node(VERSIONS[0]), scripts / "twins.js")
    assert [profile.hottest_line(name, "total")[1] for name in ("upper", "lower")] == [1, 21]


def changed_node(version, folder, change):
    """The command for a node whose library has been through `change`."""
    [library] = runtime(f"nodejs={version}").glob("lib/libnode.so.*")
    change(library, folder / library.name)
    return ["env", f"LD_PRELOAD={folder / library.name}", f"LD_LIBRARY_PATH={library.parent}", node(version)]


def test_a_stripped_library(perf_recorder, scripts, folder):
    command = changed_node(VERSIONS[-1], folder, lambda old, new: run(need("strip"), "-o", new, old))
    assert_shares(perf_recorder.record(*command, "--max-opt=1", scripts / "shares.js", max(SECONDS, 1.5)))


def test_an_unknown_version_keeps_native_frames_and_warns_once(perf_recorder, scripts, folder):
    def hide_a_constant(old, new):
        new.write_bytes(old.read_bytes().replace(b"v8dbg_CodeKindBaseline", b"v8dbg_CodeKindChanged!"))

    profile = perf_recorder.record(*changed_node(VERSIONS[0], folder, hide_a_constant), scripts / "shares.js", 0.3)
    assert profile.done.stderr.count("this build of V8 11.3 is unknown") == 1
    assert not any("half" in stack for stack in profile.stacks())
    assert profile.count("node::Start") >= 100
    assert "node::Start" in profile.ask("convert", "--to", "folded", "--label", "unread=yes")


def test_builtins_that_were_copied_to_anonymous_memory(perf_recorder, scripts, build_once):
    """V8 copies them if it can't find their file in /proc/self/maps."""
    blind = build_once("node/no_maps.c", "-shared", "-fPIC")
    command = ["env", f"LD_PRELOAD={blind}", node(VERSIONS[0]), "--max-opt=1", "--sparkplug"]
    profile = perf_recorder.record(*command, scripts / "shares.js", SECONDS)
    assert "refused" in profile.done.stderr
    assert_shares(profile)
    assert ";half;Builtins_" in profile.ask("convert", "--to", "folded", "--plumbing")


def test_the_signal_engine_gives_whole_stacks_and_names_or_a_reason(signal_recorder, scripts):
    profile = signal_recorder.record(node(VERSIONS[-1]), scripts / "shares.js", 0.6)
    assert profile.info["truncated"] <= 0.01 * profile.samples + 3
    assert profile.count("round", "mix", "half") >= 10 or "memory can't be read" in profile.done.stderr


def test_agreement_with_cpu_prof_on_tsc(perf_recorder, plateau, folder):
    """Both watch the same run. Node's profiler counts time off the CPU too, so this compares wall time."""
    tsc = ROOT / "node_modules" / "typescript" / "lib" / "tsc.js"
    if not tsc.exists():
        pytest.skip("typescript is not installed: run npm ci")
    (folder / "one.ts").write_text("export const one = 1;\n")
    command = [node(VERSIONS[-1]), "--cpu-prof", "--cpu-prof-name=theirs", tsc, "--noEmit", "--lib", "es2020", "one.ts"]
    ours = perf_recorder.record(*command, stdin=subprocess.DEVNULL)
    assert_read(ours)

    def totals(top):
        rows = [row for row in top["rows"] if Path(row["file"] or "").name == "_tsc.js"]
        whole = next(row["total"] for row in rows if row["name"] == "executeCommandLine")
        return {(row["name"], row["line"]): row["total"] / whole for row in rows}

    # It files garbage collection under no function.
    mine = totals(ours.top("--metric", "wall", "--ignore", "Heap::CollectGarbage"))
    theirs = totals(Profile(plateau, folder / "theirs").top())
    large = [key for key, share in theirs.items() if 0.1 < share < 0.9]
    assert len(large) >= 20
    samples = stacks_under(ours, "executeCommandLine").total()
    close = [key for key in large if abs(mine.get(key, 0) - theirs[key]) < margin(0.5, samples / 2)]
    assert len(close) >= 0.9 * len(large), {key: (mine.get(key), theirs[key]) for key in large if key not in close}
