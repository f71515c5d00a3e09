"""Addresses get the names of the build that ran."""

import os
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from harness import TIMEOUT, also_signal, line_of, margin, need, run, started, together

pytestmark = together

LIBRARY = ("-shared", "-fPIC")
# What kernels before 5.3 lack, and what some sandboxes refuse besides.
FALLBACKS = ("pidfd_open", "openat2", "procmap_query", "process_vm_readv")


def assert_has_lines(profile, hot="hot"):
    assert profile.count("main", hot, "inner") > 0.9 * profile.samples
    assert profile.hottest_line("inner") == ("hot.c", line_of("hot.c", "spin"))
    assert profile.hottest_line(hot, "total") == ("hot.c", line_of("hot.c", "inlined call"))
    assert profile.hottest_line("main", "total") == ("hot_main.c", line_of("hot_main.c", "call"))


@also_signal
@pytest.mark.parametrize("kind", ["pie", "no-pie", "shared"])
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_same_function_and_line_however_linked(recorder, build, linker, kind):
    need(f"ld.{linker}")
    if kind == "shared":
        code = (str(build("hot.c", *LIBRARY, f"-fuse-ld={linker}", name="libhot.so")),)
    else:
        code = ("hot.c", f"-f{kind}", f"-{kind}")
    profile = recorder.record(build("hot_main.c", *code, f"-fuse-ld={linker}"), 0.25)
    profile.assert_whole()
    assert_has_lines(profile)


@also_signal
@pytest.mark.parametrize("refused", [(), FALLBACKS], ids=["usual", "fallbacks"])
def test_one_library_replaces_another_at_the_same_address(recorder, build, refused):
    recorder = replace(recorder, restrictions=recorder.restrictions + refused)
    first, second = (build("hot.c", *LIBRARY, f"-DHOT=in_{name}", name=f"lib{name}.so") for name in "ab")
    profile = recorder.record(build("swap.c"), 1 if not refused else 0.2, first, "in_a", second, "in_b")
    assert len(set(profile.done.stdout.split())) == 1
    profile.assert_whole()
    for name in "in_a", "in_b":
        assert profile.shares()[name] == pytest.approx(0.5, abs=margin(0.5, profile.samples))


def record_across(recorder, command, change, attach):
    """Makes the change once the command is running, but before it is busy; and before attaching, if it does that."""
    with started(*(recorder.target(*command) if attach else recorder.command("--", *command))) as target:
        assert target.stdout.readline() == "ready\n"
        change()
        if attach:
            with started(*recorder.command("-p", target.pid)) as plateau:
                recorder.wait_until_recording()
                target.communicate("\n", TIMEOUT)
                assert plateau.wait(TIMEOUT) == 0
        else:
            target.communicate("\n", TIMEOUT)
        assert target.returncode == 0
    return recorder.profile()


@pytest.mark.parametrize("attach", [pytest.param(False, marks=also_signal), True], ids=["launch", "attach"])
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
@pytest.mark.parametrize("victim", ["program", "library"])
def test_file_is_gone_while_it_runs(recorder, build, folder, victim, fate, attach):
    if victim == "program":
        old, new = build("hot_main.c", "hot.c"), build("hot_main.c", "hot.c", "-DHOT=impostor")
        path = program = shutil.copy(old, folder / "app")
    else:
        old, new = (build("hot.c", *LIBRARY, "-Wl,-soname,libhot.so", f"-DHOT={name}") for name in ("hot", "impostor"))
        path, program = shutil.copy(old, folder / "libhot.so"), build("hot_main.c", str(old), "-Wl,-rpath,.")

    def change():
        os.unlink(path) if fate == "deleted" else os.rename(shutil.copy(new, "new"), path)

    profile = record_across(recorder, [program, 0.25, "wait"], change, attach)
    profile.assert_whole()
    assert profile.count("main", "hot") > 0.9 * profile.samples
    assert "impostor" not in profile.shares()
    if victim == "program":
        assert_has_lines(profile)


def test_file_is_overwritten_between_two_runs(recorder, build_once):
    old, new = build_once("hot_main.c", "hot.c"), build_once("hot_main.c", "hot.c", "-DHOT=second")
    profile = recorder.record("sh", "-c", f"cp {old} app; ./app 0.1; cat {new} > app; ./app 0.3")
    assert profile.shares()["second"] == pytest.approx(0.75, abs=0.05 + margin(0.75, profile.samples))


@pytest.mark.parametrize("attach", [pytest.param(False, marks=also_signal), True], ids=["launch", "attach"])
def test_own_mount_and_pid_namespaces(any_recorder, build, folder, attach):
    unshare = [need("unshare"), "--user", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"]
    if run(*any_recorder.target(*unshare, "true"), status=None).returncode:
        pytest.skip("this user may not make namespaces")
    if attach and Path("/proc/sys/kernel/yama").exists() and os.geteuid():
        pytest.skip("Yama allows no attaching to a process's children")
    real, impostor = (
        build("hot.c", *LIBRARY, "-Wl,-soname,libhot.so", f"-DHOT={name}") for name in ("hot", "impostor")
    )
    (folder / "lib").mkdir()
    shutil.copy(impostor, folder / "lib" / "libhot.so")
    shutil.copy(build("hot_main.c", "hot.c", "-DHOT=impostor"), folder / "lib" / "app")
    program = build("hot_main.c", str(real), "-Wl,-rpath,$ORIGIN")
    inside = f"mount -t tmpfs none lib && cp {real} lib/libhot.so && cp {program} lib/app"
    inside += " && [ $$ = 1 ] && exec lib/app 0.3 wait"
    profile = record_across(any_recorder, [*unshare, "sh", "-c", inside], lambda: None, attach)
    assert "impostor" not in profile.shares()
    assert_has_lines(profile)


@also_signal
def test_stripped_code_is_one_nameless_function(recorder, build, folder):
    library = build("stripped.c", *LIBRARY, "-Wl,-soname,libbare.so", "-O0")
    symbols = [line.split() for line in run("nm", "-n", "--defined-only", library).stdout.splitlines()]
    at = next(index for index, symbol in enumerate(symbols) if symbol[2] == "hidden")
    assert symbols[at - 1][1] == "T", "an exported function must come just before"
    run("strip", library, "-o", folder / "libbare.so")
    profile = recorder.record(build("hot_main.c", str(library), "-Wl,-rpath,."), 1)
    profile.assert_whole()
    name = f"libbare.so+{int(symbols[at][0], 16):#x}"
    assert profile.count("main", "hot", name) == profile.count("main", "hot") > 0.9 * profile.samples
    assert profile.shares("self")[name] > 0.9
    assert "exported_neighbour" not in profile.shares()


@pytest.mark.parametrize(
    "flags",
    [("-gdwarf-4",), ("-gdwarf-5",), ("-gz",), ("-gsplit-dwarf", "-save-temps=obj")],
    ids=lambda flags: flags[0],
)
def test_forms_of_dwarf(ptrace_recorder, build, flags):
    objects = [str(build(source, "-c", *flags, name=f"{source}.o")) for source in ("hot_main.c", "hot.c")]
    assert_has_lines(ptrace_recorder.record(build(*objects, *flags[:1], name="app"), 0.2))


def test_missing_split_dwarf_is_reported(ptrace_recorder, folder, build_once):
    code = build_once("hot.c", "-c", "-gsplit-dwarf", "-DUNSHARED", name="hot.o")
    code.with_suffix(".dwo").unlink(missing_ok=True)
    profile = ptrace_recorder.record(build_once("hot_main.c", str(code)), 0.2)
    assert "split debug information" in profile.done.stderr
    assert profile.hottest_line("hot") == ("hot.c", line_of("hot.c", "spin"))


def test_zstd_debug_sections(ptrace_recorder, build_once):
    if run(
        "objcopy", "--compress-debug-sections=zstd", build_once("hot_main.c", "hot.c"), "app", status=None
    ).returncode:
        pytest.skip("this objcopy has no zstd")
    assert_has_lines(ptrace_recorder.record("./app", 0.2))


def split_debug(program):
    """Leaves ./app stripped and app.debug beside it, and returns the build id."""
    run("objcopy", "--only-keep-debug", program, "app.debug")
    run("strip", program, "-o", "app")
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", "app").stdout)
    return found and found[1]


def test_debug_file_by_build_id(ptrace_recorder, build, folder):
    build_id = split_debug(build("hot_main.c", "hot.c", "-Wl,--build-id"))
    os.renames("app.debug", f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    profile = ptrace_recorder.record("./app", 0.2, options=["--debug-dir", folder / "debug"])
    assert_has_lines(profile)
    assert {"path": str(folder / "app"), "build_id": build_id} in profile.info["modules"]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("place", [".", ".debug"])
def test_debug_file_by_link(ptrace_recorder, build_once, place, build_id):
    split_debug(build_once("hot_main.c", "hot.c", f"-Wl,--build-id={build_id}"))
    run("objcopy", "--add-gnu-debuglink=app.debug", "app")
    os.renames("app.debug", f"{place}/app.debug")
    assert_has_lines(ptrace_recorder.record("./app", 0.2))

    other = build_once("hot_main.c", "hot.c", f"-Wl,--build-id={build_id}", "-DHOT=impostor")
    run("objcopy", "--only-keep-debug", other, f"{place}/app.debug")
    assert not {"hot", "impostor"} & set(ptrace_recorder.record("./app", 0.2).shares())


def test_debug_information_shared_by_dwz(ptrace_recorder, build_once, folder):
    for name in "app", "twin":
        shutil.copy(build_once("hot_main.c", "hot.c"), name)
    run(need("dwz"), "-m", "common.debug", "-M", folder / "common.debug", "app", "twin")
    assert_has_lines(ptrace_recorder.record("./app", 0.2))


def test_mini_debug_info(ptrace_recorder, build):
    split_debug(build("hot_main.c", "hot.c"))
    run("objcopy", "--strip-debug", "app.debug", "mini")
    run(need("xz"), "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "app")
    profile = ptrace_recorder.record("./app", 0.2)
    assert profile.count("main", "hot") > 0.9 * profile.samples


def test_debuginfod(ptrace_recorder, build_once, folder):
    build_id = split_debug(build_once("hot_main.c", "hot.c", "-Wl,--build-id"))
    os.renames("app.debug", f"served/buildid/{build_id}/debuginfo")
    assert "hot" not in ptrace_recorder.record("./app", 0.1).shares()
    # The protocol is plain HTTP. elfutils' own server can't be kept to the loopback interface.
    with started(
        sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "--directory", "served", "0"
    ) as server:
        port = re.search(r"port (\d+)", server.stdout.readline())[1]
        settings = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}",
            "DEBUGINFOD_CACHE_PATH": str(folder / "cache"),
            "no_proxy": "*",
        }
        assert_has_lines(ptrace_recorder.record("./app", 0.2, env=os.environ | settings))


def test_a_stalled_download_delays_no_samples(ptrace_recorder, build_once, folder):
    split_debug(build_once("hot_main.c", "hot.c", "-Wl,--build-id"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": str(folder / "cache"),
            "no_proxy": "*",
        }
        with started(
            *ptrace_recorder.command("--", "./app", 0.5), env=os.environ | settings, stdin=subprocess.DEVNULL
        ) as plateau:
            ptrace_recorder.wait_until_recorded(lambda so_far: so_far.info["cpu_ns"] > 0.48e9, "the samples are there")
            assert plateau.poll() is None
            plateau.terminate()
            plateau.wait(TIMEOUT)
    assert ptrace_recorder.profile().info["complete"]


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_cpp_names(ptrace_recorder, build, debug):
    profile = ptrace_recorder.record(build("names.cpp", debug))
    inlined = ["(anonymous namespace)::hidden_helper"] if debug == "-g" else []
    assert profile.count("main", "geometry::Grid<double>::relax", *inlined) > 0.9 * profile.samples


def test_profile_needs_no_binary(ptrace_recorder, build_once):
    shutil.copy(build_once("hot_main.c", "hot.c"), "app")
    profile = ptrace_recorder.record("./app", 0.2)
    os.unlink("app")
    assert_has_lines(profile)
