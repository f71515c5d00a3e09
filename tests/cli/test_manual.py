"""The commands that the manual shows, run on stand-ins for the programs and files that it names."""

import os
import re
import shutil
import time
from contextlib import ExitStack

import pytest
from cgroups import mount_of, new_tree
from harness import ROOT, TARGETS, need, run, started, together
from stores import HOUR, feed, flush

pytestmark = together
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if page.name != "tutorial.md"]
SCRIPT = """
class Grid:
    def relax(self):
        return [[i] for i in range(400_000)]
def parse():
    import threading
    other = threading.Thread(target=Grid().relax)
    other.start(), Grid().relax(), other.join()
parse()
"""
JAVA = "public class App { public static void main(String[] a) { for (var i = 0; i < 9e6; i++) a = new String[9]; } }"
TEXTS = {
    "input.txt": "",
    "Makefile": "all:\n\t@./app\n",
    "app.py": SCRIPT,
    "script.py": SCRIPT,
    "app.js": "let kept = []; for (let i = 0; i < 2e6; i++) kept.push({ i });",
    "script.php": "<?php function parse() { for ($i = 0; $i < 1e5; $i++); } parse();",
    "App.java": JAVA,
}
PROGRAMS = "app", "old-app", "new-app", "program", "server"
PROFILES = [f"{name}.plateau" for name in ("profile", "a", "b", "base", "new", "old")] + ["profile.plateau.old"]

# These need a terminal, a server or the whole machine. Other tests run them; here only their options are read.
ONLY_PARSED = r"plateau (view|live)\b|plateau record -a\b|--event cache-misses|https?://"
# Other profilers, whose own output stands in for them; and what builds or installs plateau, as CI itself does.
REPLACED = {
    r"^samply record .*? -o (\S+) \S+": rf"gzip -c {ROOT}/tests/data/samply-0.13.json >\1",
    r"^py-spy record .*? -o (\S+) -- python \S+": rf"cp {ROOT}/tests/data/small.speedscope.json \1",
    r"^(sudo )?(make \w+|apt |systemctl ).*": "",
    r"\bbuild/plateau\b|\bsudo plateau\b": "plateau",
    r"\bpython ": "python3 ",
    r" …$": " -jar app.jar",
    r"-d 30\b": "-d 0.3",
    r"-p (1234|PID)\b": "-p $TARGET -d 0.3",
    r"--cgroup /sys/fs/cgroup/\S+": "--cgroup $CGROUP -d 0.3",
    r"(plateau agent .*) -d 0\.3": r"\1",
}


def commands_of(page):
    text = "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
    for line in text.replace("\\\n", " ").splitlines():
        line = re.sub(r"\s+# .*", "", line)
        for pattern, replacement in REPLACED.items():
            line = re.sub(pattern, replacement, line)
        if re.search(ONLY_PARSED, line):
            line = re.sub(r"(plateau \w+)", r"\1 --help", line) if "plateau " in line else ""
        if line:
            yield line


@pytest.fixture(scope="module")
def stage(plateau, workshop):
    folder = workshop.folder / "stage"
    folder.mkdir()
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    shutil.copy(TARGETS / "work.h", folder)
    shutil.copy(TARGETS / "stand_in.c", folder / "program.c")
    for name in PROGRAMS:
        shutil.copy(workshop.build("cc", "stand_in.c"), folder / name)
    run(plateau, "record", "-o", "first", "--", "./app", cwd=folder)
    for name in PROFILES:
        shutil.copy(folder / "first", folder / name)
    return folder


def fill_store(path):
    """A fortnight, with a release halfway. Returns a zone in which it is about noon, so that today has flushes too."""
    now = time.time_ns()
    starts = [now - HOUR // 2 - age * 6 * HOUR for age in range(60)]
    versions = ["1.5"] * 30 + ["1.4"] * 30
    feed(path, [flush("first", start, version=version) for start, version in zip(starts, versions, strict=True)])
    return f"ZONE{now // HOUR % 24 - 12:+}"


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands_of(page))], ids=lambda page: page.stem)
def test_commands_succeed(plateau, stage, folder, page):
    script = "\n".join(commands_of(page))
    shutil.copytree(stage, folder, dirs_exist_ok=True)
    for tool in set(re.findall(r"\b(perf|valgrind|php|node|java|dot|gprof) ", script)):
        need(tool)
    if "app.jar" in script:
        run(need("javac"), "App.java")
        run("jar", "cfe", "app.jar", "App", "App.class")
    variables = {"PATH": f"{plateau.parent}:{os.environ['PATH']}", "BROWSER": "true", "HOME": str(folder)}
    variables |= {"STATE_DIRECTORY": "", "XDG_STATE_HOME": ""}  # An agent's spool then goes under HOME.
    if "query --store app.db" in script and "agent --store app.db" not in script:
        variables["TZ"] = fill_store("app.db")
    with ExitStack() as stack:
        if re.search(r"\$(TARGET|CGROUP)", script):
            variables["TARGET"] = str(stack.enter_context(started("./app", "forever")).pid)
        if "$CGROUP" in script:
            cgroup = stack.enter_context(new_tree(mount_of("cgroup2", "rw"))) / "in"
            (cgroup / "cgroup.procs").write_text(variables["TARGET"])
            variables["CGROUP"] = str(cgroup)
        # The stand-ins' runs differ by chance, so the gate may trip.
        script = re.sub(r"(.*--fail-above.*)", r"\1 || [ $? = 3 ]", script)
        script = f"exec >output.txt\n{script}"  # perf would take a pipe for its file.
        run("bash", "-exo", "pipefail", "-c", script, env=os.environ | variables, errors="replace")


def headings_of(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    pages = [*PAGES, ROOT / "docs" / "tutorial.md"]
    reached = {ROOT / "README.md"}
    for page in pages:
        for name, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), (page, name)
            assert not heading or heading in headings_of(target), (page, name, heading)
            reached.add(target)
    assert not set(pages) - reached
