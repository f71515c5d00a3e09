"""Java, under each JDK. Shares must hold within 3 points, or in short recordings within sampling error."""

import json
import os
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from harness import TARGETS, also_signal, line_of, margin, run, started, together
from runtimes import runtime, versions

pytestmark = together
SOURCES = TARGETS / "java"
JDKS = versions(17, 21, 25)
# With one CPU or little memory the JVM would choose another collector. The rest keeps it quiet and quick to start.
USUAL = ("-XX:+UseG1GC", "-Xmx64m", "-XX:-UsePerfData", "--enable-native-access=ALL-UNNAMED")

# One compiler, which the program waits for, and which inlines these three whatever their size.
INLINING = ["-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=quiet"]
INLINING += [f"-XX:CompileCommand=inline,shop.*::{name}" for name in ("half", "third", "fifth", "mix")]
COMPILING = ["-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,shop.*::*"]


@cache
def home_of(version):
    for release in sorted(Path("/usr/lib/jvm").glob("*/release")):
        if re.search(rf'JAVA_VERSION="{version}\b', release.read_text()) and (release.parent / "bin/javac").exists():
            return release.parent
    return runtime(f"openjdk={version}") / "lib" / "jvm"


@dataclass
class Java:
    classes: Path
    library: Path
    version: int = JDKS[-1]

    def __call__(self, main, *arguments, flags=()):
        return [home_of(self.version) / "bin/java", *USUAL, *flags, "-cp", self.classes, f"shop.{main}", *arguments]


@pytest.fixture(scope="module")
def newest(workshop):
    home = home_of(JDKS[0])
    with workshop.place("classes", "java") as classes:
        if not classes.exists():
            sources = SOURCES.glob("shop/*.java")
            run(home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", "-d", classes, *sources)
    headers = f"-I{home}/include", f"-I{home}/include/linux"
    return Java(classes, workshop.build("cc", "java/mixed.c", "-shared", "-fPIC", *headers))


@pytest.fixture(params=JDKS)
def java(request, newest):
    return Java(newest.classes, newest.library, request.param)


def line(main, mark):
    return f"{main}.java", line_of(f"java/shop/{main}.java", mark)


def assert_shares(profile, known, column="total"):
    """Among the known functions."""
    shares = profile.shares(column)
    of_all = sum(shares[name] for name in known)
    assert of_all > 0.2
    for name, part in known.items():
        share = part / sum(known.values())
        bound = max(0.03, margin(share, of_all * profile.samples))
        assert shares[name] / of_all == pytest.approx(share, abs=bound), name


def assert_known_inlined_shares(profile, main):
    assert_shares(profile, {f"shop.{main}.half": 5, f"shop.{main}.third": 3, f"shop.{main}.fifth": 2})
    steady = "--metric", "cpu", "--focus", "Clock.repeat"
    inlined = re.findall(rf"shop\.{main}\.(\w+) \(inlined\)", profile.ask("top", "--sort", "total", *steady))
    assert {"half", "third", "fifth"} <= set(inlined)
    for name in "half", "third", "fifth":
        assert profile.hottest_line(f"shop.{main}.{name}", "total") == line(main, name)


def stacks_of(profile, *options):
    lines = (line.rsplit(" ", 1) for line in profile.ask("convert", "--to", "folded", *options).splitlines())
    return Counter({stack: int(count) for stack, count in lines})


def attach(recorder, command, is_enough):
    with started(*recorder.target(*command)) as target:
        assert target.stdout.readline() == "ready\n"
        with started(*recorder.command("-p", target.pid)) as recording:
            recorder.wait_until_recorded(is_enough, "enough is recorded")
            recording.terminate()
            warnings = re.findall("warning: (.*)", recording.communicate()[1])
        assert target.poll() is None
    return recorder.profile(), [warning for warning in warnings if "Java" in warning]


def assert_whole(profile):
    """At least 99%. But recordings here are so short that the few copies count which end early before the perf engine
    turns to the tracer: in the JVM's start, and where a stack gets deep."""
    if profile.info["engine"] != "perf":
        profile.assert_whole()
        return
    short_copies = profile.info["truncated_by"]["no_memory"]
    assert short_copies < 0.15 * profile.samples
    assert profile.info["truncated"] - short_copies <= 0.01 * profile.samples, profile.info["truncated_by"]


@also_signal
def test_arraycopy_and_jni_show_under_their_callers(recorder, java):
    profile = recorder.record(*java("Mixed", java.library, 2 if recorder.engine == "signal" else 0.7))
    assert_whole(profile)
    assert "Java" not in "".join(re.findall("warning.*", profile.done.stderr))
    copying, crunching, relaying = map(int, profile.done.stdout.split())
    assert_shares(profile, {"shop.Mixed.copy": copying, "grind": crunching, "shop.Mixed.calledBack": relaying})
    caller = "shop.Mixed.main", "shop.Clock.repeat"
    assert profile.count(*caller, "shop.Mixed.callC", "shop.Mixed.crunch", "Java_shop_Mixed_crunch", "grind") == (
        pytest.approx(profile.count("grind"), rel=0.02)
    )
    assert profile.count(*caller, "shop.Mixed.relay", "Java_shop_Mixed_relay", "shop.Mixed.calledBack") == (
        pytest.approx(profile.count("shop.Mixed.calledBack"), rel=0.02)
    )
    copies = sum(n for stack, n in profile.stacks().items() if re.search(r"Mixed\.copy;.*arraycopy", ";".join(stack)))
    assert copies > 0.9 * profile.count("shop.Mixed.copy")
    assert profile.hottest_line("shop.Mixed.copy", "total") == line("Mixed", "copy")
    assert profile.hottest_line("shop.Mixed.callC", "total") == line("Mixed", "crunch")

    glue = r"Java_shop_Mixed_relay;jni_CallStaticVoidMethod;.*;call_stub;shop\.Mixed\.calledBack"
    assert any(re.search(glue, stack) for stack in stacks_of(profile, "--plumbing"))
    assert any("shop.Mixed$$Lambda.run;shop.Mixed.callC" in stack for stack in stacks_of(profile, "--plumbing"))


@pytest.mark.parametrize("flags", [["-Xint"], COMPILING], ids=["interpreted", "compiled"])
def test_blocked_threads_wait_at_the_users_lines(ptrace_recorder, java, flags):
    ends = {
        "sleep": "Thread.sleep",
        "take": "Unsafe.park",
        "enter": "ObjectMonitor::",
        "callC": "Blocked_doze",
        "main": "readBytes",
    }

    def has_all(profile):
        stacks = stacks_of(profile, "--metric", "wait", "--idle")
        return all(
            any(re.search(rf"^[^[].*Blocked\.{name};.*{end}", stack) for stack in stacks) for name, end in ends.items()
        )

    profile, warnings = attach(ptrace_recorder, java("Blocked", java.library, flags=flags), has_all)
    assert not warnings
    rows = profile.top("--metric", "wait", "--idle", "--by", "line")["rows"]
    lines = {(row["name"], row["line"]) for row in rows}
    for name in ends.keys() - {"enter"}:
        assert (f"shop.Blocked.{name}", line("Blocked", name)[1]) in lines
    # The interpreter steps past `monitorenter` before it blocks, as the JVM's own thread dumps show too.
    assert {("shop.Blocked.enter", line("Blocked", mark)[1]) for mark in ("enter", "entered")} & lines
    launcher = [stacks_of(profile, "--metric", metric) for metric in ("wait", "idle")]
    assert [any("clockjoin" in stack or "pthread_join" in stack for stack in stacks) for stacks in launcher] == [
        False,
        True,
    ]


def test_without_access_to_its_memory_native_frames_remain(signal_recorder, newest):
    """The kernel lets nobody look into a process that has made itself undumpable."""
    profile = signal_recorder.record(*newest("Mixed", newest.library, 0.3, flags=[f"-agentpath:{newest.library}"]))
    assert len(re.findall("Java frames are missing .* memory can't be read", profile.done.stderr)) == 1
    assert profile.count("Java_shop_Mixed_crunch", "grind") > 5


def test_inlined_code_without_safepoints_has_its_true_shares(recorder, java):
    profile = recorder.record(*java("Straight", 0.8, flags=INLINING))
    assert_whole(profile)
    assert "estimates" not in profile.done.stderr
    assert_known_inlined_shares(profile, "Straight")


@pytest.mark.parametrize("engine", ["perf", "ptrace"])
def test_a_long_recording_is_within_3_points_and_99_percent_whole(request, engine, java):
    recorder = request.getfixturevalue(f"{engine}_recorder")
    # Samples fall on the inlined methods by chance, and with 5,000, 3 points are 4 standard errors. The others run in
    # long stretches, which need fewer.
    profile = recorder.record(*java("Known", java.library, 2.5, 6, flags=INLINING))
    copying, crunching, relaying = map(int, profile.done.stdout.split()[:3])
    measured = {"shop.Mixed.copy": copying, "grind": crunching, "shop.Mixed.calledBack": relaying}
    inlined = {"shop.Straight.half": 5, "shop.Straight.third": 3, "shop.Straight.fifth": 2}
    shares, errors = profile.shares(), {}
    for known in measured, inlined:
        of_all = sum(shares[name] for name in known)
        assert of_all > 0.2
        errors |= {name: abs(shares[name] / of_all - part / sum(known.values())) for name, part in known.items()}
    whole = 1 - profile.info["truncated"] / profile.samples
    print(f"JDK {java.version}, {engine}: {profile.samples} samples, {whole:.2%} whole, {max(errors.values()):.2%} off")
    assert max(errors.values()) <= 0.03, errors
    profile.assert_whole()
    assert_known_inlined_shares(profile, "Straight")


# It takes 9 seconds of CPU time for each JDK and engine, so only `make test-runtimes` has it.
test_a_long_recording_is_within_3_points_and_99_percent_whole.__test__ = bool(os.environ.get("EVERY_RUNTIME"))


def test_attaching_places_inlined_loops_by_their_safepoints(recorder, java):
    profile, warnings = attach(recorder, java("Inlined", 60, flags=INLINING), lambda so_far: so_far.samples >= 700)
    assert_whole(profile)
    assert_known_inlined_shares(profile, "Inlined")
    assert len(warnings) == 1
    assert "estimates" in warnings[0]


def test_the_flag_is_set_only_while_recording_and_never_against_the_user(perf_recorder, newest):
    def state(target):
        print(file=target.stdin, flush=True)
        return target.stdout.readline().strip()

    unlock = "-XX:+UnlockDiagnosticVMOptions"
    cases = [([], [], "true"), (["-XX:-DebugNonSafepoints"], [], "false"), ([], ["--read-only"], "false")]
    for flags, options, expected in cases:
        perf_recorder.output.unlink(missing_ok=True)
        with started(*newest("Flag", flags=[unlock, *flags])) as target:
            assert state(target) == "false"
            with started(*perf_recorder.command(*options, "-p", target.pid)) as recording:
                perf_recorder.wait_until_recorded(
                    lambda profile: state(target) and "shop.Flag.main" in profile.ask("convert", "--to", "folded"),
                    "Java frames are read",
                )
                assert state(target) == expected
                recording.terminate()
                recording.wait()
            assert state(target) == "false"


def test_threads_that_have_ended_by_the_time_their_samples_are_read(perf_recorder, newest):
    profile = perf_recorder.record(*newest("Brief"))
    stacks = {stack: count for stack, count in profile.stacks().items() if "shop.Brief.request" in stack}
    assert sum(stacks.values()) > 50
    assert profile.info["unread"] <= 0.01 * profile.samples + 2


def test_the_interpreter_gives_the_line_that_is_running(perf_recorder, java):
    profile = perf_recorder.record(*java("Inlined", 0.5, flags=["-Xint"]))
    assert_whole(profile)
    assert_shares(profile, {"shop.Inlined.half": 5, "shop.Inlined.third": 3, "shop.Inlined.fifth": 2}, "self")
    assert profile.hottest_line("shop.Inlined.third") == line("Inlined", "third")
    assert profile.hottest_line("shop.Inlined.round", "total") == line("Inlined", "call of half")


def test_frames_in_every_state_are_read(recorder, java):
    profile = recorder.record(*java("Restless", 0.15))
    assert_whole(profile)
    stacks = Counter()
    for stack, samples in stacks_of(profile).items():
        stacks[stack.replace("shop.Restless", "R").replace(";R.descend" * 3001, ";all the way")] += samples

    def count(pattern):
        return sum(count for stack, count in stacks.items() if re.search(pattern, stack))

    for leaf, callers in {
        r"R\.fibonacci": r"Clock\.repeat;R\.(recurse|dive;all the way);R\.fibonacci",
        r"R\.fail": r"Clock\.repeat;R\.raise;R\.fail",
        r"implCompress": r"R\.hash;java\.security\.MessageDigest\.digest;.*implCompress",
        r"R\.spin": r"(R\.deoptimize;R\.trusting;R\.lambda\$deoptimize\$\d+;shop.Clock\.repeat|R\.größe𝜋);R\.spin",
    }.items():
        assert count(callers) >= 0.95 * count(rf"^[^[].*?{leaf}") - 5 > 5, leaf
    assert count(r"^[^[].*?all the way;R\.fibonacci") > 10
    assert profile.hottest_line("shop.Restless.trusting", "total") == line("Restless", "deoptimized")

    # A copy of the stack is read too late if the first class at an address is gone before we ever saw it.
    right = count(r"R\.even;R\$Copy\d[02468]\.run|R\.odd;R\$Copy\d[13579]\.run")
    wrong = count(r"R\.odd;R\$Copy\d[02468]\.run|R\.even;R\$Copy\d[13579]\.run")
    assert right > 0
    assert wrong <= (right if recorder.engine == "perf" else 0)

    collecting = stacks_of(profile, "--label", "gc=yes")
    assert collecting.total() > 10
    assert not any("shop." in stack or "Compiler" in stack for stack in collecting)
    assert sum(n for stack, n in collecting.items() if "G1FullGC" in stack) >= 0.9 * count("G1FullGC")
    assert count("CompileBroker::compiler_thread_loop") > 10


def test_stacks_are_whole_within_an_intrinsic_that_pushes(ptrace_recorder, java):
    profile = ptrace_recorder.record(*java("Compare", 0.7))
    assert_whole(profile)
    assert profile.count("shop.Compare.round", "java.lang.String.compareTo") > 200


def test_a_return_is_not_taken_for_the_inlined_code_after_it(ptrace_recorder, java):
    one_copy = "-XX:MaxRecursiveInlineLevel=0"  # What two copies have in common would be moved up, and really run.
    profile = ptrace_recorder.record(*java("Descent", 0.3, flags=[*INLINING, one_copy]))
    descending = profile.count("shop.Descent.descend")
    assert descending > 100
    assert profile.count("shop.Descent.bottom") < 0.15 * descending  # It is one call in 200.


def test_virtual_threads_run_on_their_carriers(perf_recorder, java):
    profile = perf_recorder.record(*Java(java.classes, java.library, max(java.version, JDKS[1]))("Virtual", 100))
    assert_whole(profile)
    assert_shares(profile, {"shop.Virtual.fresh": 1, "shop.Virtual.resumed": 1})
    spinning = Counter({stack: count for stack, count in stacks_of(profile).items() if "Virtual.spin" in stack})
    whole = r"ForkJoinWorkerThread\.run;.*Continuation\.run;.*(\[frames in the heap\]|shop\.Virtual\.serve);"
    assert sum(count for stack, count in spinning.items() if re.search(whole, stack)) >= 0.98 * spinning.total()


def test_explain_and_list_name_the_users_line(perf_recorder, newest, folder):
    profile = perf_recorder.record(*newest("Reports", 0.7, flags=["-XX:TieredStopAtLevel=1"]))
    findings = json.loads(profile.ask("explain", "--json", "--metric", "cpu"))["findings"]
    sort = {"name": "shop.Reports.median", "file": "shop/Reports.java", "line": line("Reports", "sort")[1]}
    assert sort.items() <= findings[0]["own_caller"].items()

    def is_listed(*options, cwd):
        listing = run(profile.plateau, "list", *options, "Reports.median", profile.path, cwd=cwd, status=None)
        return "Arrays.sort(sorted);" in listing.stdout

    assert not is_listed(cwd=folder)
    assert is_listed(cwd=SOURCES)
    assert is_listed(cwd=SOURCES / "shop")
    assert is_listed("--source-path", SOURCES, cwd=folder)
    Path("Reports.java").write_text((SOURCES / "shop/Reports.java").read_text().replace("package shop", "package mall"))
    assert not is_listed("--source-path", ".", cwd=folder)
    shutil.copytree(SOURCES, "project/module/src/main/java")
    assert is_listed(cwd="project")
    assert is_listed("--source-path", "project", cwd=folder)


def test_an_unknown_version_leaves_native_frames_and_one_warning(perf_recorder, newest):
    profile, warnings = attach(perf_recorder, newest("Future", newest.library), lambda so_far: so_far.samples >= 100)
    assert len(warnings) == 1
    assert re.search(r"Java frames are missing from \d+ of \d+ stacks: .* this is JDK 99", warnings[0])
    assert profile.count("Java_shop_Mixed_crunch", "grind") > 50
    assert not any(name.startswith(("shop.", "java.")) for name in profile.shares())
