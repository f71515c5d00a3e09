"""The engines on a real arm64 kernel, under qemu-system: `make test-aarch64-system`.

The recordings of all selected tests are made in one boot. This machine's own plateau reads them."""

import json
import os
import re
import shutil

import guest
import pytest
from cross import BUILD, ROOT, TARGETS, compile_c, parse_folded, run, share

ENGINES = ["perf", "ptrace", "signal"]
SIGNED = "-mbranch-protection=standard"
PROGRAMS = {
    "odd_places": ("gcc", "odd_places.c", "-fno-builtin", SIGNED),
    "odd_places_clang": ("clang", "odd_places.c", "-fno-builtin", SIGNED),
    "odd_places_bare": (
        "gcc",
        "odd_places.c",
        "-fno-builtin",
        "-g0",
        "-fno-asynchronous-unwind-tables",
        "-fno-unwind-tables",
    ),
    **{name: ("gcc", f"{name}.c", SIGNED) for name in ("timeouts", "masked_waits", "poller", "waits", "allocs")},
    "odd_places_counted": ("gcc", "odd_places.c", "-pg", SIGNED),
    "syscalls": ("gcc", "syscalls.c", "-DROUNDS=4", SIGNED),
    "waits_clang": ("clang", "waits.c", SIGNED),
}


def recording(engines, command, *values, options="-F 250"):
    """A case for each engine, whose `recorded` is that command's outcome."""
    return [
        pytest.param(
            f"plateau record --engine {engine} {options} -o {guest.PROFILE} -- {command}",
            *values,
            id=f"{engine}-{command.replace(' ', '-')}",
        )
        for engine in engines
    ]


def cases(names, *lists):
    return pytest.mark.parametrize(names, [case for each in lists for case in each], indirect=["recorded"])


@pytest.fixture(scope="session")
def outcomes(request, tmp_path_factory):
    jobs = list(dict.fromkeys(item.callspec.params["recorded"] for item in request.session.items))
    folder = tmp_path_factory.mktemp("guest")
    work = folder / "root" / "work"
    work.mkdir(parents=True)
    for path in [BUILD / "plateau", *BUILD.glob("libplateau-*.so"), ROOT / "tests" / "aarch64" / "nested.py"]:
        shutil.copy(path, work)
    used = {word for job in jobs for word in job.split()}
    for name, (compiler, source, *flags) in PROGRAMS.items():
        if name in used:
            compile_c(compiler, work / name, TARGETS / source, "-O2", "-g", "-pthread", *flags)
    environment = {**os.environ, "GOARCH": "arm64", "CGO_ENABLED": "0", "GOTOOLCHAIN": "local"}
    if "busy" in used:
        run("go", "build", "-o", work / "busy", TARGETS / "busy.go", env=environment)
    if "calls_c" in used:
        environment |= {"CGO_ENABLED": "1", "CC": "aarch64-linux-gnu-gcc"}
        run("go", "build", "-o", work / "calls_c", ROOT / "tests" / "aarch64" / "calls_c.go", env=environment)
    return dict(zip(jobs, guest.boot(folder, jobs), strict=True))


@pytest.fixture
def recorded(request, outcomes):
    outcome = outcomes[request.param]
    assert outcome.status == 0, outcome.output
    return outcome


def read(recorded, *arguments):
    return run(ROOT / "build" / "plateau", *arguments, recorded.profile).stdout


def stacks(recorded, metric="samples"):
    return parse_folded(read(recorded, "convert", "--to", "folded", "--metric", metric))


def whole_stacks(recorded, metric="samples", cut=0.02):
    found = stacks(recorded, metric)
    assert share(found, "[truncated]") <= cut, [stack for stack in found if "[truncated]" in stack]
    return found


@cases(
    "recorded, frames, least",
    recording(ENGINES, "odd_places vdso 0.3", ("main", "in_vdso"), 0.9),
    recording(ENGINES, "odd_places_clang prologue 0.3", ("main", "in_prologue", "pushes_and_pops"), 0.2),
    recording(ENGINES, "odd_places handler 0.3", ("main", "interrupted"), 0.8),
    recording(["ptrace", "signal"], "odd_places altstack 0.3", ("main", "interrupted"), 0.8),
    recording(ENGINES, "odd_places vfork 0.3", ("main", "after_vfork", "in_child"), 0.8),
    recording(["perf"], "odd_places plt 0.3", ("main", "in_plt", "labs@plt"), 0.05),
    recording(["perf"], "odd_places coroutine 0.3", ("in_child",), 0.8),
    recording(["ptrace"], "odd_places_bare handler 0.3", ("main", "interrupted"), 0.8),
)
def test_stacks_are_whole(recorded, frames, least):
    found = whole_stacks(recorded)
    assert share(found, *frames) > least, found


@cases(
    "recorded",
    *(
        recording(["ptrace"], f"syscalls {kind}", options="-F 1000")
        for kind in ("short-waits", "handled-signal", "ignored-signals", "big-reads", "big-writes", "broken-pipe")
    ),
    recording(["ptrace"], "timeouts 1500", options="-F 1000"),
    recording(["signal"], "syscalls handled-signal"),
    recording(["signal"], "masked_waits 300"),
    recording(["signal"], "poller guarded 100"),
    recording(["signal"], "poller bare 10"),
)
def test_system_calls_end_as_they_should(recorded):
    """The programs do the checking."""
    assert json.loads(read(recorded, "info", "--json"))["duration_ns"] > 0


@cases("recorded", recording(ENGINES, "waits holder 10 12000"), recording(["ptrace"], "waits_clang holder 10 12000"))
def test_a_blocked_thread_shows_no_link_register_and_its_stack_is_still_right(recorded):
    found = whole_stacks(recorded, "wait", cut=0.05)
    assert share(found, "need_lock", "take_lock") > 0.1, found


@cases("recorded", recording(["ptrace"], "waits frames"), recording(["ptrace"], "waits_clang frames"))
def test_blocked_frames_of_every_size(recorded):
    found = stacks(recorded, "wait")
    for name in ("variable_frame", "fixed_frame", "aligned_frame"):
        assert share(found, "main", "frames", name, "poll") > 0.05, found


@cases("recorded", recording(["perf", "ptrace"], "busy"))
def test_go(recorded):
    found = whole_stacks(recorded, cut=0.05)
    assert share(found, "main.work", "main.compute") > 0 and share(found, "main.work", "main.build") > 0
    assert share(found, "runtime.systemstack") > 0
    whole_stacks(recorded, "wait", cut=0.05)


@cases("recorded", recording(["ptrace"], "calls_c"))
def test_cgo(recorded):
    found = whole_stacks(recorded, cut=0.05)
    assert share(found, "main.main") > 0.8 and share(found, "in_c") > 0.8, found


@cases("recorded", recording(["perf"], "node --perf-basic-prof -e 'function hot(){for(let i=0;i<4e7;i++);} hot()'"))
def test_node_is_declined_with_one_warning_and_keeps_its_perf_map(recorded):
    assert recorded.output.count("doesn't read V8") == 1
    found = stacks(recorded)
    assert any(re.search(r"node::Start.*\bhot\b", stack) for stack in found), found


SPINS = "odd_places prologue 0.3"
ATTACH = "odd_places prologue 9 & sleep 0.1; plateau record --engine {} -F 250 -d 0.3 -o /tmp/profile -p $! && kill $!"
AS_USER = "python3 -Sc 'import os, sys; os.setgid(1000); os.setuid(1000); os.execvp(sys.argv[1], sys.argv[1:])'"
CONVERT = "plateau convert --to plateau -o /tmp/profile perf.data"


@cases(
    "recorded",
    [
        pytest.param(f"{AS_USER} plateau record --engine perf -o /tmp/profile -- {SPINS}", id="user"),
        *(pytest.param(f"sh -c ' {ATTACH.format(engine)}'", id=f"attach-{engine}") for engine in ("perf", "ptrace")),
        pytest.param(
            f"sh -c 'perf record -e cpu-clock -F 250 --call-graph dwarf {SPINS} && {CONVERT}'", id="perf.data"
        ),
    ],
)
def test_other_ways_to_record(recorded):
    assert share(whole_stacks(recorded, cut=0.05), "main", "in_prologue", "pushes_and_pops") > 0.2


@cases("recorded", recording(["perf", "ptrace"], "python3 -S /work/nested.py"))
def test_python(recorded):
    assert share(whole_stacks(recorded, cut=0.05), "outer", "inner") > 0.5


@cases("recorded", recording(["auto"], "allocs stacks", options="--mode heap --heap-interval 1"))
def test_allocations(recorded):
    assert share(whole_stacks(recorded, "alloc_space"), "main") > 0


@cases("recorded", recording(["auto"], "odd_places_counted prologue 0.1", options="--mode calls"))
def test_calls(recorded):
    rows = json.loads(read(recorded, "top", "--json", "--metric", "calls"))["rows"]
    calls = {row["name"]: row["self"] for row in rows}
    assert calls["in_prologue"] == 1 and calls["pushes_and_pops"] % 100000 == 0 < calls["pushes_and_pops"]
