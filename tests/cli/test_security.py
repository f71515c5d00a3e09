"""A recorder that is root takes nothing from a file that its target couldn't read. See docs/security.md."""

import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from harness import TARGETS, need, run, started, together

pytestmark = together

NOBODY = 65534


@pytest.fixture
def root(ptrace_recorder):
    if os.geteuid():
        pytest.skip("only root has files to keep from a target")
    return replace(ptrace_recorder, restrictions=("perf_event_open",))


def record_as_user(root, *command):
    return root.record(root.confine, "user", "--", *command)


def digested(profile, function):
    (source,) = json.loads(run(profile.plateau, "list", "--json", function, profile.path).stdout)["sources"]
    return {"same": True, "unchecked": False}[source["state"]]


@pytest.fixture
def app(build_once):
    return Path(shutil.copy(build_once("hot_main.c", "hot.c"), "app")).resolve()


@pytest.mark.parametrize("can_change_ids", [True, False])
def test_digests_are_only_of_sources_that_the_target_may_read(root, folder, can_change_ids):
    for name in "hot.c", "hot_main.c":
        os.chmod(shutil.copy(TARGETS / name, name), 0o600)
    os.chown("hot_main.c", NOBODY, NOBODY)
    run(need("cc"), "-O2", "-g", "-D_GNU_SOURCE", "-I", TARGETS, "hot_main.c", "hot.c", "-o", "app")
    limit = [] if can_change_ids else [need("setpriv"), "--bounding-set=-setuid,-setgid"]
    with started(*root.target(root.confine, "user", "--", "./app", 600)) as target:
        target.stdout.readline()
        with started(*limit, *root.command("-p", target.pid)) as plateau:
            root.wait_until_recorded(lambda so_far: so_far.count("main", "hot"), "there are samples")
            plateau.terminate()
            plateau.wait()
    assert digested(root.profile(), "^main$")
    assert not digested(root.profile(), "^hot$")


def test_a_script_is_not_read_with_the_rights_of_its_interpreters_first_user(root, folder):
    code = "def spin():\n    end = time.process_time() + 0.1\n    while time.process_time() < end: pass\nspin()\n"
    script = f"import os, time; os.setuid({NOBODY})\n"
    for name, mode in ("open", 0o644), ("closed", 0o600):
        path, text = folder / f"{name}.py", code.replace("spin", f"spin_{name}")
        path.write_text(text)
        path.chmod(mode)
        script += f"exec(compile({text!r}, {str(path)!r}, 'exec'))\n"
    profile = root.record(sys.executable, "-S", "-c", script)
    assert digested(profile, "spin_open")
    assert not digested(profile, "spin_closed")


def test_a_debug_link_to_a_closed_file_is_followed_only_into_a_debug_folder(root, app, folder):
    os.mkdir("closed", 0o700)
    run("objcopy", "--only-keep-debug", app, "closed/app.debug")
    os.symlink("closed/app.debug", "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", app)
    assert "hot" not in record_as_user(root, app, 0.1).shares()
    assert (
        "hot" in root.record(root.confine, "user", "--", app, 0.1, options=["--debug-dir", folder / "closed"]).shares()
    )


def spoil(path, how):
    if how == "closed":
        os.chmod(path, 0o600)
    else:
        os.unlink(path)
        os.mkfifo(path)


@pytest.mark.parametrize("how", ["closed", "pipe"])
def test_split_dwarf(root, how):
    sources = TARGETS / "hot_main.c", TARGETS / "hot.c"
    run(need("cc"), "-O2", "-g", "-gsplit-dwarf", "-D_GNU_SOURCE", "-c", *sources)
    run("cc", "hot_main.o", "hot.o", "-o", "app")
    spoil("hot.dwo", how)
    profile = record_as_user(root, "./app", 0.1)
    assert "split debug information" in profile.done.stderr
    assert {"hot", "inner"} & set(profile.shares()) == {"hot"}


@pytest.mark.parametrize("how", ["closed", "pipe"])
def test_the_file_that_dwz_shares(root, app, folder, how):
    shutil.copy(app, "twin")
    run(need("dwz"), "-m", "common.debug", "-M", folder / "common.debug", app, "twin")
    spoil("common.debug", how)
    assert {"hot", "inner"} & set(record_as_user(root, app, 0.1).shares()) == {"hot"}


@pytest.mark.parametrize("how", ["open", "closed", "pipe"])
def test_perf_map(root, build_once, folder, how):
    with started(root.confine, "user", "--", build_once("unnamed_code.c")) as target:
        Path("map").write_text(f"{target.stdout.readline().strip()} 2 secret\n")
        if how != "open":
            spoil("map", how)
        link = Path(f"/tmp/perf-{target.pid}.map")
        link.unlink(missing_ok=True)
        link.symlink_to(folder / "map")
        try:
            with started(*root.command("-p", target.pid)) as plateau:
                root.wait_until_recorded(lambda so_far: {"secret", "[anonymous]"} & set(so_far.shares()), "it has run")
                plateau.terminate()
                plateau.wait()
        finally:
            link.unlink()
    assert ("secret" in root.profile().shares()) == (how == "open")
