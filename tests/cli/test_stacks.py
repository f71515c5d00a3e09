"""Stacks are whole, or are marked as not whole."""

import os
import re
import shutil
from dataclasses import replace

import pytest
from harness import ROOT, TARGETS, also_signal, line_of, need, run, together

pytestmark = together


@also_signal
def test_call_to_noreturn_function_is_blamed_on_its_caller(recorder, build):
    profile = recorder.record(build("noreturn.c", "-falign-functions=1"))
    profile.assert_whole()
    assert profile.count("main", "caller", "busy_to_the_end") >= 0.95 * profile.samples
    assert profile.hottest_line("caller", "total") == ("noreturn.c", line_of("noreturn.c", "last call"))
    assert "neighbour" not in profile.shares()


def seconds_beyond_the_copy(recorder, seconds):
    """Where the kernel's copy is too short, the perf engine loses its first few stacks, which must stay under 1%."""
    return seconds if recorder.engine == "perf" else 0.8


def assert_deep_stacks_are_true(profile, depth):
    for stack in profile.stacks():
        assert stack[:1] in [(), ("_start",), ("_dl_start_user",), ("[truncated]",)] or "ld-linux" in stack[0]
        if stack[-1:] in [("leaf_a",), ("leaf_b",)] and stack[0] != "[truncated]":
            assert stack[stack.index("main") :] == ("main", "caller" + stack[-1][-2:], *["recurse"] * depth, stack[-1])


@also_signal
@pytest.mark.parametrize(("depth", "locals_size"), [(500, 1024), (5000, 16)])
def test_stacks_deeper_than_the_kernels_copy(any_recorder, build, depth, locals_size):
    seconds = seconds_beyond_the_copy(any_recorder, 2)
    profile = any_recorder.record(build("deep.c", f"-DLOCALS={locals_size}"), depth, seconds)
    profile.assert_whole()
    assert_deep_stacks_are_true(profile, depth)
    assert min(profile.shares()["leaf_a"], profile.shares()["leaf_b"]) > 0.2


def test_deep_stacks_are_marked_where_ptrace_is_refused(perf_recorder, build):
    profile = replace(perf_recorder, restrictions=("ptrace",)).record(build("deep.c", "-DLOCALS=1024"), 500, 0.3)
    assert "deep stacks will be truncated" in profile.done.stderr
    assert profile.info["truncated_by"]["no_memory"] == profile.count("[truncated]") > 0.8 * profile.samples
    assert_deep_stacks_are_true(profile, 500)


@also_signal
@pytest.mark.parametrize(
    ("place", "frames"),
    [
        ("prologue", ("main", "in_prologue", "pushes_and_pops")),
        ("handler", ("main", "interrupted")),
        ("altstack", ("main", "interrupted")),
        ("vfork", ("main", "after_vfork", "in_child")),
        ("untouched", ("main", "below_untouched_pages", "in_child")),
    ],
)
def test_odd_places(recorder, build, place, frames):
    seconds = seconds_beyond_the_copy(recorder, 1.5) if place in ("altstack", "untouched") else 0.4
    profile = recorder.record(build("odd_places.c", "-fno-builtin"), place, seconds)
    profile.assert_whole()
    assert profile.count(*frames) > (0.2 if place == "prologue" else 0.9) * profile.samples
    assert profile.count(frames[-1]) - profile.count(*frames) <= profile.info["truncated"]
    if "interrupted" in frames:
        assert profile.shares()["handler"] > 0.9


@also_signal
def test_vdso(recorder, build):
    profile = recorder.record(build("odd_places.c", "-fno-builtin"), "vdso")
    profile.assert_whole()
    assert profile.shares("total", "--by", "module")["[vdso]"] > 0.3
    assert profile.count("main", "in_vdso") > 0.95 * profile.samples


@also_signal
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_plt_stubs(recorder, build, linker):
    need(f"ld.{linker}")
    program = build("odd_places.c", "-fno-builtin", f"-fuse-ld={linker}")
    for seconds in 0.4, 1, 3, 9:  # A stub is one jump, on which some CPUs are seldom interrupted.
        profile = recorder.record(program, "plt", seconds, options=["-F", "4000"])
        profile.assert_whole()
        if profile.count("labs@plt"):
            break
    assert profile.count("main", "in_plt", "labs@plt") == profile.count("labs@plt") > 0


def test_lazy_binding_on_every_call(recorder, build):
    program = build("odd_places.c", "-fno-builtin", "-Wl,-z,lazy")
    profile = recorder.record("env", "LD_BIND_NOT=1", program, "plt")
    profile.assert_whole()
    assert profile.count("main", "in_plt") > 0.95 * profile.samples


@also_signal
def test_a_coroutine_is_a_stack_of_its_own(recorder, build):
    profile = recorder.record(build("odd_places.c", "-fno-builtin"), "coroutine")
    profile.assert_whole()
    assert profile.count("in_child") > 0.9 * profile.samples


def test_a_fragment_never_poses_as_a_root(recorder, build):
    profile = recorder.record(build("odd_places.c", "-fno-builtin"), "undescribed")
    cut = profile.count("[truncated]", "hides_its_caller", "in_child")
    assert cut == profile.count("in_child") > 0.9 * profile.samples
    assert profile.info["truncated_by"]["no_rule"] >= cut


@pytest.mark.parametrize("place", ["prologue", "handler"])
@pytest.mark.parametrize(
    "flags",
    [
        ("-static",),
        ("-static-pie",),
        ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-omit-frame-pointer"),
        ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables"),
    ],
    ids=["static", "static-pie", "only-frame-pointers", "only-debug-frame"],
)
def test_ways_of_building(recorder, build, flags, place):
    profile = recorder.record(build("odd_places.c", "-fno-builtin", *flags), place)
    profile.assert_whole()
    leaf, frames = (
        ("handler", ("main", "interrupted")) if place == "handler" else ("pushes_and_pops", ("main", "in_prologue"))
    )
    assert profile.count(*frames) > 0.95 * profile.samples
    assert profile.count(leaf) > 0.2 * profile.samples


def test_sqlite(any_recorder, cpu_of):
    query = (ROOT / "bench" / "query.sql").read_text().replace("500000", "250000")
    profile = any_recorder.record(cpu_of, need("sqlite3"), ":memory:", input=query)
    profile.assert_whole()
    profile.assert_cpu_matches_kernel()
    assert profile.count("sqlite3_step", "sqlite3VdbeExec") > 0.9 * profile.samples


@also_signal
def test_xz(any_recorder, cpu_of, folder):
    (folder / "data").write_bytes(os.urandom(1 << 20).hex().encode())
    profile = any_recorder.record(cpu_of, need("xz"), "-T2", "--block-size=1MiB", "-c", "data", errors="replace")
    profile.assert_whole()
    profile.assert_cpu_matches_kernel()
    assert profile.info["threads"] > profile.info["processes"] == 2


def test_compile(any_recorder, cpu_of):
    shutil.copy(ROOT / "bench" / "compile_me.cpp", ".")
    profile = any_recorder.record(cpu_of, need("g++"), "-O2", "-c", "compile_me.cpp")
    profile.assert_whole()
    profile.assert_cpu_matches_kernel()
    assert profile.shares("self", "--by", "process")["cc1plus"] > 0.8


@pytest.mark.parametrize("mangling", ["default", "v0"])
def test_rust(recorder, workshop, mangling):
    scheme = ["-Csymbol-mangling-version=v0"] if mangling == "v0" else []
    with workshop.place("busy", ("rustc", scheme)) as program:
        if not program.exists():
            run(need("rustc"), "-O", "-g", *scheme, "-o", program, TARGETS / "busy.rs")
    profile = recorder.record(program)
    profile.assert_whole()
    assert profile.count("busy::churn") > 0.95 * profile.samples
    assert profile.count("busy::churn", "busy::tally") > 0
    assert not [name for name in profile.shares() if name.startswith(("_ZN", "_R")) or "$LT$" in name]


@pytest.mark.parametrize(
    ("flags", "cgo"),
    [
        ((), False),
        (("-ldflags=-s -w",), False),
        pytest.param(("-ldflags=-s -w", "-buildmode=pie"), False, marks=also_signal),
        pytest.param(("-ldflags=-s -w -linkmode=external", "-buildmode=pie"), True, marks=also_signal),
    ],
    ids=["plain", "stripped", "stripped-pie", "stripped-external"],
)
def test_go(recorder, workshop, flags, cgo):
    profile = recorder.record(workshop.build_go(*flags, cgo=cgo))
    if recorder.engine == "perf" and re.search(r"go1\.(18|19|20)\b", run("go", "version").stdout):
        # No frame record leads from their scheduler's stack to the caller, and the goroutine's stack isn't copied.
        at_switch = profile.count("[truncated]", "runtime.systemstack")
        assert at_switch <= 0.1 * profile.samples
        assert profile.info["truncated"] - at_switch <= 0.01 * profile.samples
    else:
        profile.assert_whole()
    assert profile.count("main.work", "main.compute", "main.mix") > 0.05 * profile.samples
    assert profile.hottest_line("main.mix") == ("busy.go", line_of("busy.go", "mix"))
    assert profile.hottest_line("main.compute", "total") == ("busy.go", line_of("busy.go", "inlined call"))
    assert profile.count("runtime.gcBgMarkWorker", "runtime.systemstack") > 0
