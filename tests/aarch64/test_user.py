"""What can be run under qemu-user, which has neither ptrace nor perf events: `make test-aarch64`."""

import json
import re
import shlex

import pytest
from cross import BUILD, QEMU, ROOT, TARGETS, compile_c, parse_folded, plateau, run, share

HERE = ROOT / "tests" / "aarch64"
KEEP, OMIT = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer", "-fomit-frame-pointer"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
SIGNED, STANDARD = "-mbranch-protection=pac-ret", "-mbranch-protection=standard"
WAYS = [
    f"-O0 {KEEP}",
    f"-O0 {OMIT} {SIGNED}",
    f"-O2 {KEEP} {SIGNED}+leaf+b-key",
    f"-O2 {OMIT}",
    f"-O2 {OMIT} {STANDARD} -march=armv8.3-a",
    f"-O2 {STANDARD} -g {NO_TABLES}",
    f"-O0 {NO_TABLES}",
    f"-O2 {SIGNED} {NO_TABLES}",
]
# The rest of these two, simulations and a long chain of calls, would take a minute here.
QUICK_PARTS = {"diff": [["students_*"], ["functions_*"], ["namesakes_*"]], "graph": [["a_very_long_*"]]}
BUILDS = [
    *(f"{compiler} {flags} -Wl,-z,now" for compiler in ("gcc", "clang") for flags in WAYS),
    f"gcc -O2 {STANDARD} -Wl,-z,lazy",
    "clang -O2 -fuse-ld=lld -Wl,-z,lazy",
]


@pytest.mark.parametrize("name", sorted(path.stem[:-5] for path in (ROOT / "tests" / "unit").glob("*_test.c")))
def test_unit(name):
    for pattern in QUICK_PARTS.get(name, [[]]):
        assert "[       OK ]" in run(*QEMU, BUILD / "tests" / f"unit_{name}", *pattern).stdout


@pytest.fixture(scope="module")
def stepped(tmp_path_factory):
    """For each build: the stepper's counts, and its complaints."""
    folder = tmp_path_factory.mktemp("shapes")
    libraries = [
        compile_c(compiler, folder / f"{i}.so", HERE / "shapes.c", "-shared", "-fPIC", "-nostartfiles", *flags)
        for i, (compiler, *flags) in enumerate(map(str.split, BUILDS))
    ]
    parts = re.findall(r"((?:#.*\n)*)\S+ (stops=.*)\n", run(*QEMU, BUILD / "tests" / "stepper", *libraries).stdout)
    return {
        build: ({name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", counts)}, complaints)
        for build, (complaints, counts) in zip(BUILDS, parts, strict=True)
    }


@pytest.mark.parametrize("build", BUILDS)
def test_the_stack_is_whole_and_true_at_every_instruction(stepped, build):
    counts, complaints = stepped[build]
    assert counts["stops"] > 500 and counts["blocked"] == 3
    assert (counts["signed"] > 0) == ("-mbranch-protection" in build)
    assert (counts["wrong"], counts["cut"]) == (0, 0), complaints


def build_odd_places(folder, compiler, *flags):
    flags = ["-O2", "-g", "-fno-builtin", STANDARD, f"-I{ROOT}/src", HERE / "emulated.c", *flags]
    return compile_c(compiler, folder / "odd_places", TARGETS / "odd_places.c", *flags)


def record(folder, program, place):
    """The kernel can't run the program by itself, so a script that names no interpreter starts qemu-user."""
    script, profile = folder / "start", folder / "profile.plateau"
    script.write_text("exec " + shlex.join(map(str, [*QEMU, program, place, 0.3])))
    script.chmod(0o755)
    return profile, plateau("record", "--engine", "signal", "--mode", "cpu", "-o", profile, "--", script).stderr


def stacks(profile):
    return parse_folded(plateau("convert", "--to", "folded", profile).stdout)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    return record(folder, build_odd_places(folder, "gcc"), "prologue")[0]


def test_the_signal_engine(recorded):
    found = stacks(recorded)
    assert share(found, "[truncated]") < 0.2, found
    assert share(found, "main", "in_prologue") > 0.3
    assert share(found, "main", "in_prologue", "pushes_and_pops") == share(found, "pushes_and_pops")


def test_a_coroutine_is_a_stack_of_its_own(tmp_path):
    found = stacks(record(tmp_path, build_odd_places(tmp_path, "clang"), "coroutine")[0])
    assert share(found, "[truncated]") < 0.2, found
    assert share(found, "in_child") > 0.3


@pytest.mark.parametrize(("symbol", "remedy"), [("gHotSpotVMStructs", "perfmap"), ("v8dbg_TaggedSize", "basic-prof")])
def test_runtimes_that_are_not_read_get_one_warning(tmp_path, symbol, remedy):
    program = build_odd_places(tmp_path, "gcc", "-rdynamic", f"-Wl,--defsym={symbol}=main")
    profile, messages = record(tmp_path, program, "prologue")
    assert messages.count("warning") == messages.count(remedy) == 1, messages
    assert share(stacks(profile), "main", "in_prologue") > 0.3


def test_instructions_are_listed_with_their_targets(recorded):
    text = plateau("list", "in_prologue", "--asm", "--context", "100", recorded).stdout
    assert re.search(r"\bbl +#?0x\w+ .*pushes_and_pops", text), text
    assert re.search(r"\bbl +#?0x\w+ .*clock_gettime@plt", text), text


def test_reading_commands(recorded, tmp_path):
    samples = json.loads(plateau("info", "--json", recorded).stdout)["samples"]
    for kind in ("pprof", "speedscope", "firefox", "callgrind", "plateau"):
        plateau("convert", "--to", kind, "--metric", "samples", "-o", tmp_path / kind, recorded)
        assert json.loads(plateau("top", "--json", "--metric", "samples", tmp_path / kind).stdout)["total"] == samples
    assert "in_prologue" in plateau("graph", recorded).stdout
    assert "verdict" in json.loads(plateau("explain", "--json", recorded).stdout)
    assert json.loads(plateau("diff", "--json", recorded, recorded).stdout)["verdict"] != "regressed"
    plateau("flame", "-o", tmp_path / "flame.svg", recorded)
    assert "in_prologue" in (tmp_path / "flame.svg").read_text()


def test_a_profile_from_another_cpu():
    top = json.loads(plateau("top", "--json", ROOT / "tests" / "data" / "version-1.plateau").stdout)
    assert top["total"] > 0 and any(row["name"] == "main" for row in top["rows"])
