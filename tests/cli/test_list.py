"""plateau list: costs by line and instruction, and finding the source and the program that ran."""

import json
import os
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import TARGETS, Profile, line_of, need, run, together

pytestmark = together


@dataclass
class Project:
    """A recorded program, with a copy of its source that tests may change."""

    plateau: Path
    folder: Path

    def __post_init__(self):
        self.source, self.program, self.profile = (self.folder / name for name in ("src/listed.c", "listed", "out"))

    def build(self, *flags):
        self.source.parent.mkdir(parents=True, exist_ok=True)
        for name in ("listed.c", "work.h"):
            shutil.copy(TARGETS / name, self.source.parent)
        run(need("cc"), "-O2", "-fno-plt", "-Wl,--build-id", *flags, self.source, "-o", self.program)
        return self

    def record(self):
        run(self.plateau, "record", "--mode", "cpu", "-o", self.profile, "--", self.program)
        return self

    def text(self, function, *options, **run_options):
        return run(self.plateau, "list", function, *options, self.profile, **run_options)

    def report(self, function, *options):
        return json.loads(self.text(function, "--json", *options).stdout)

    def function(self, name, *options):
        (function,) = self.report(name, *options)["functions"]
        return function

    def source_state(self, *options):
        (source,) = self.report("listed_descend", *options)["sources"]
        return source["state"]


@pytest.fixture(scope="module")
def recorded(plateau, workshop):
    return Project(plateau, workshop.folder / "listed").build("-g").record()


@pytest.fixture
def project(recorded, folder):
    """Whatever a test does to the project's files is undone."""
    shutil.copytree(recorded.folder, folder / ".saved")
    yield recorded
    shutil.rmtree(recorded.folder)
    shutil.copytree(folder / ".saved", recorded.folder)


def marked(function, mark):
    return next(row for row in function["lines"] if row["line"] == line_of("listed.c", mark))


def test_lines_agree_with_top(project):
    top = Profile(project.plateau, project.profile).top("--by", "line")["rows"]
    expected = {(row["name"], row["line"]): (row["self"], row["total"]) for row in top if "listed_" in row["name"]}
    functions = project.report("^listed_")["functions"]
    costs = {(f["name"], row["line"]): (row["self"], row["total"]) for f in functions for row in f["lines"]}
    assert {place: cost for place, cost in costs.items() if cost[1]} == expected
    assert len(expected) >= 5


def test_recursion_counts_once(project):
    report = project.report("listed_descend")
    (function,) = report["functions"]
    assert 0.8 * report["total"] < marked(function, "recursive call")["total"] <= function["total"] <= report["total"]


def test_inlined_code_is_a_call(project):
    inlined = project.function("listed_inlined")
    assert inlined["inlined"]
    assert marked(inlined, "inlined spin")["self"] > 0.9 * inlined["self"] > 0
    line = marked(project.function("listed_descend"), "inlined call")
    assert line["self"] < 0.1 * line["total"]
    call = line["calls"][0]
    assert (call["name"], call["inlined"], call["total"]) == ("listed_inlined", True, inlined["total"])


def test_text_runs_from_declaration_to_end_without_cold_stretches(project):
    done = project.text("listed_descend")
    assert re.search(
        rf"% +{line_of('listed.c', 'leaf call')} +listed_leaf\(\);.*\n +↳ .* in listed_leaf\n", done.stdout
    )
    assert re.search(r"listed\.c\n.*LINE: declared", done.stdout)
    assert done.stdout.endswith("LINE: end */\n")
    assert "LINE: cold" not in done.stdout
    assert " ...\n" in done.stdout
    assert done.stderr == ""
    assert "LINE: cold" in project.text("listed_descend", "-C", "99").stdout


def test_matches_are_ordered_and_limited(project):
    report = project.report("^listed_", "-n", "2")
    assert report["matches"] == 3
    first, second = report["functions"]
    assert first["name"] == "listed_descend"
    assert first["total"] > second["total"]
    assert "2 of 3 matching functions" in project.text("^listed_", "-n", "2").stdout


def test_filters_and_metric_apply(project):
    hidden = marked(project.function("listed_descend", "--hide", "listed_leaf", "--metric", "samples"), "leaf call")
    assert hidden["self"] >= project.function("listed_leaf", "--metric", "samples")["self"] > 0
    assert "No sample" in project.text("listed_leaf", "--ignore", "listed_leaf").stdout


def test_usage_and_default_file(project):
    assert "name a function" in run(project.plateau, "list", status=2).stderr
    assert "listed_leaf" in project.text("listed_loaf", status=1).stderr
    shutil.copy(project.profile, "profile.plateau")
    assert "LINE: leaf call" in run(project.plateau, "list", "listed_descend").stdout


def test_a_fresh_checkout_is_the_same_text(project):
    project.source.write_bytes(project.source.read_bytes().replace(b"\n", b"\r\n"))
    assert project.source_state() == "same"


def test_an_edit_is_noticed_whatever_its_time(project):
    project.source.write_text(project.source.read_text().replace("Nothing", "\x1b[2Jhing"))
    os.utime(project.source, (0, 0))
    done = project.text("listed_descend")
    assert "has changed since the recording" in done.stderr
    assert "\\x1b[2Jhing" in done.stdout
    assert "\x1b" not in done.stdout
    run(project.plateau, "convert", project.profile, "--to", "plateau", "-o", "copy")
    assert "has changed" in run(project.plateau, "list", "listed_descend", "copy").stderr


def test_an_edit_between_build_and_run_is_noticed(project):
    os.utime(project.source, (time.time() + 5,) * 2)
    assert "was newer than the program" in project.record().text("listed_descend").stderr


def test_without_a_digest_times_and_lengths_are_evidence(project):
    project.source.rename("aside.c")
    project.record()
    Path("aside.c").rename(project.source)
    assert project.source_state() == "unchecked"
    os.utime(project.source, (time.time() + 5,) * 2)
    assert project.source_state() == "newer-than-profile"
    assert project.source_state("--source-path", project.folder) == "unchecked"
    project.source.write_text("short\n")
    assert project.source_state() == "changed"


def test_source_path_prefers_the_text_that_ran(project):
    Path("wrong/src").mkdir(parents=True)
    Path("wrong/src/listed.c").write_text("another file of that name\n")
    Path("right").mkdir()
    project.source.rename("right/listed.c")
    assert project.source_state() == "missing"
    assert project.source_state("--source-path", "wrong") == "changed"
    (source,) = project.report("listed_descend", "--source-path", "wrong:right")["sources"]
    assert (source["path"], source["state"]) == ("right/listed.c", "same")
    assert "LINE: leaf call" in project.text("listed_descend", cwd="right").stdout


@pytest.mark.parametrize("impostor", ["pipe", "device", "huge"])
def test_only_regular_files_of_bounded_size_are_read(project, impostor):
    for path in (project.source, project.program):
        path.unlink()
        if impostor == "pipe":
            os.mkfifo(path)
        elif impostor == "device":
            path.symlink_to("/dev/zero")
        else:
            path.touch()
            os.truncate(path, 17 << 20)
    done = project.text("listed_descend", "--asm")
    assert "--source-path" in done.stderr
    assert "--binary" in done.stderr
    assert re.search(rf"% +{line_of('listed.c', 'leaf call')}\n", done.stdout)


def test_a_profile_of_names_shows_what_it_has(plateau):
    done = run(plateau, "list", "--asm", "parse", "-", input="main;parse 3\nmain;parse;le\x1bx 7\n")
    assert re.search(r"3 +30.0% +10 100.0% +\? +\(no line is known\)\n +↳ 7 in le\\x1bx", done.stdout)
    assert "holds only its name" in done.stderr
    assert "holds no addresses" in done.stderr


def test_instructions_have_costs_lines_and_targets(project):
    function = project.function("listed_descend", "--asm")
    calls = {row["target"]: row for row in function["instructions"] if row["mnemonic"] == "call"}
    assert calls["listed_leaf"]["total"] >= 0.9 * project.function("listed_leaf")["total"]
    assert calls["listed_leaf"]["source"]["line"] == line_of("listed.c", "leaf call")
    assert 0.8 * function["total"] < calls["listed_descend"]["total"] <= function["total"]
    own = function["self"] + project.function("listed_inlined")["self"]
    assert sum(row["self"] for row in function["instructions"]) == own

    text = project.text("listed_inlined", "--asm").stdout
    spin, call = line_of("listed.c", "inlined spin"), line_of("listed.c", "inlined call")
    assert re.search(rf"listed.c:{spin} +SPIN_TURNS", text)
    assert re.search(r"jne +0x\w+ <listed_descend\+0x\w+>", text)
    assert f"listed.c:{spin} via listed.c:{call}" in project.text("listed_descend", "--asm").stdout
    assert re.search(r"call .*rip.* <clock_gettime>", project.text("main", "--asm", "-C", "999").stdout)


def test_instructions_start_where_objdump_says(project):
    listing = run(need("objdump"), "--disassemble=listed_leaf", "--no-show-raw-insn", project.program).stdout
    instructions = project.function("listed_leaf", "--asm", "-C", "999")["instructions"]
    assert [row["address"][2:] for row in instructions] == re.findall(r"^ +(\w+):\t", listing, re.MULTILINE)


def test_only_the_build_that_ran_is_disassembled(project):
    Path("kept").mkdir()
    run(need("strip"), project.program, "-o", "kept/listed")
    project.build("-g", "-O1")
    function = project.function("listed_leaf", "--asm")
    assert function["instructions"] is None
    assert "is another build" in function["instructions_error"]
    for place in ("kept", "kept/listed"):
        assert re.search(r"SPIN_TURNS(.|\n)*imul", project.text("listed_leaf", "--asm", "--binary", place).stdout)


def test_a_program_without_lines_or_build_id(project):
    project.build("-Wl,--build-id=none").record()
    assert "with -g" in project.text("listed_leaf").stderr
    assert "imul" in project.text("listed_leaf", "--asm").stdout
    os.utime(project.program, (time.time() + 5,) * 2)
    assert "may be another build" in project.text("listed_leaf", "--asm").stderr
    assert "imul" in project.text("listed_leaf", "--asm", "--binary", project.program).stdout


def test_without_capstone_the_source_is_shown(project, folder):
    for version in range(4, 8):
        Path(f"libcapstone.so.{version}").touch()
    done = project.text("listed_descend", "--asm", env=os.environ | {"LD_LIBRARY_PATH": str(folder)})
    assert "install libcapstone" in done.stderr
    assert "LINE: leaf call" in done.stdout


def test_stripped_go(plateau, workshop):
    run(plateau, "record", "--mode", "cpu", "--", workshop.build_go("-ldflags=-s -w"))
    assert re.search(
        r"%.*LINE: inlined call\n +↳ .* in main.mix \(inlined\)", run(plateau, "list", "main.compute").stdout
    )
    assert re.search(r"% +\w+ +call +0x\w+ <main.build>", run(plateau, "list", "--asm", "main.build").stdout)
