"""`record --mode heap`, mostly as an ordinary user to whom perf events, ptrace and process_vm_readv are refused."""

import json
import math
import os
import re
import signal
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from harness import ROOT, TARGETS, Profile, Recorder, line_of, need, run, started, status_of, together, wait_until
from test_flame import assert_table_is_tops
from test_format_pprof import costs, pprof_costs
from viewer import Page

pytestmark = together
INTERVAL = 64 << 10
HEAP = ("--mode", "heap")
EXACT = (*HEAP, "--heap-interval", "1")
SIGMAS = 5.5
PYTHON = "/usr/bin/python3" if os.path.exists("/usr/bin/python3") else sys.executable


@pytest.fixture
def heap(signal_recorder):
    return replace(signal_recorder, engine="heap")


@pytest.fixture
def allocs(build_once):
    return build_once("allocs.c")


@pytest.fixture(scope="module")
def growing(plateau, confine, workshop):
    """Churn, a leak and a peak, sampled."""
    folder = workshop.folder / "growing"
    folder.mkdir()
    folder.chmod(0o777)
    recorder = Recorder(plateau, confine, "heap", ("user", "perf_event_open", "ptrace"), folder / "out.plateau")
    return recorder.record(workshop.build("cc", "allocs.c"), "churn+leak", "phases", options=HEAP)


def amounts(profile, metric, *options, column="self"):
    sums = Counter()
    for row in profile.top("--metric", metric, *options)["rows"]:
        sums[row["name"]] += row[column]
    return sums


def figures(profile, measure, *options, column="self"):
    """Each function's bytes and blocks."""
    space, objects = (amounts(profile, f"{measure}_{unit}", *options, column=column) for unit in ("space", "objects"))
    return {name: (space[name], count) for name, count in objects.items() if count}


def part(everything, wanted):
    return {name: everything.get(name) for name in wanted}


def assert_has(everything, **wanted):
    assert part(everything, wanted) == wanted


def assert_estimates(found, blocks, interval=INTERVAL):
    """`blocks` has the true count of each size. One more draw is allowed for, since few draws aren't normal."""
    for estimate, weigh in zip(found, [lambda size: size, lambda size: 1], strict=True):
        chances = {size: -math.expm1(-max(size, 1) / interval) for size in blocks}
        variance = sum(count * weigh(size) ** 2 * (1 / chances[size] - 1) for size, count in blocks.items())
        slack = 5 * max(weigh(size) / chances[size] for size in blocks) + 3 * math.sqrt(sum(blocks.values()))
        truth = sum(count * weigh(size) for size, count in blocks.items())
        assert estimate == pytest.approx(truth, abs=SIGMAS * math.sqrt(variance) + slack)


def explain(profile, *options):
    return json.loads(profile.ask("explain", "--json", *options))


def test_each_sample_is_scaled_by_its_own_size(heap, allocs):
    """Gaps of one length would give `after_large` all or nothing, and a mean size would be wrong for `mixed`."""
    profile = heap.record(allocs, "sizes", options=HEAP)
    found = figures(profile, "alloc")
    assert_estimates(found["alone"], {32: 1000000})
    assert_estimates(found["after_large"], {32: 1000000})
    assert_estimates(found["large"], {300000: 1000000})
    assert_estimates(found["mixed"], {16: 999000, 1000000: 1000})
    assert_estimates(found["empty"], {0: 1000000})
    assert profile.top("--metric", "inuse_objects")["total"] == 0
    assert profile.info["lost"] == profile.info["truncated"] == 0
    assert profile.path.stat().st_size < profile.samples / 10


def test_every_allocation_is_counted(heap, allocs):
    profile = heap.record(allocs, "family", "threads", "stacks", "forks", options=EXACT)
    once = {"by_malloc": (100, 1), "not_moved": (1000000, 1), "strdup": (len("allocs") + 1, 1), "at_depth": (55, 1)}
    once |= {"in_coroutine": (77, 1), "before_fork": (1000000, 1), "in_child": (6000000, 3)}
    assert_has(figures(profile, "alloc"), **once, by_others=(4312, 8), in_thread=(160000000, 160000))
    assert_has(figures(profile, "inuse"), **once, by_others=(4012, 7), in_thread=(1000, 1))
    assert amounts(profile, "alloc_objects", "--thread", "swapper")["in_thread"] == 160000
    assert amounts(profile, "alloc_objects", "--label", "size_class=1024")["by_others"] == 3
    assert profile.top("--metric", "peak_space")["total"] == pytest.approx(4000000, abs=20000)  # One child at a time.

    assert all(row["self_ci"] is None for row in profile.top()["rows"])
    assert (profile.info["lost"], profile.info["truncated"], profile.info["processes"]) == (0, 0, 4)
    assert profile.count("main", "stacks", *["descend"] * 500, "at_depth") == 55
    assert profile.count("coroutine_body", "in_coroutine") == 77
    assert profile.count("start_thread", "swap_blocks", "in_thread") == 160000000
    assert not any("plateau-heap" in (row["module"] or "") for row in profile.top()["rows"])


def test_sampled_blocks_are_followed_across_threads_and_forks(heap, allocs):
    profile = heap.record(allocs, "family", "threads", "forks", "phases", options=(*HEAP, "--heap-interval", "2000"))
    left = figures(profile, "inuse")
    assert_has(left, not_moved=(1000000, 1), before_fork=(1000000, 1), in_child=(6000000, 3), first_phase=None)
    assert amounts(profile, "inuse_space")["in_thread"] < 3000  # One block is left, and stands for up to 2.6.
    assert_estimates(figures(profile, "alloc")["in_thread"], {1000: 160000}, 2000)
    assert_estimates(figures(profile, "peak")["first_phase"], {10000: 3000}, 2000)


def test_threads_keep_their_ids_and_floating_point_flags(heap, build_once):
    profile = heap.record(build_once("guest.c", "-Wl,--no-as-needed", "-lm"), options=HEAP)
    for tid in profile.done.stdout.split():
        assert amounts(profile, "alloc_space", "--thread", tid)["allocate_after_child"] >= 2000000


def test_a_large_set_of_sampled_blocks_is_emptied_again(heap, allocs):
    profile = heap.record(allocs, "crowd", options=(*HEAP, "--heap-interval", "16"))
    assert_estimates(figures(profile, "peak")["in_crowd"], {64: 60000}, 16)
    assert "in_crowd" not in figures(profile, "inuse")


@pytest.mark.parametrize(("ending", "status"), [("crash", 128 + signal.SIGKILL), ("_exit", 7)])
def test_peak_and_end_survive_an_exec_and_a_sudden_end(heap, allocs, ending, status):
    profile = heap.record(allocs, "exec", "phases", ending, options=EXACT, status=status)
    assert profile.info["complete"]
    assert figures(profile, "alloc")["before_exec"] == (3000000, 1)
    assert figures(profile, "peak") == {"first_phase": (30000000, 3000), "kept": (5000, 1)}
    assert figures(profile, "inuse") == {"second_phase": (10000000, 1000), "kept": (5000, 1)}


def test_what_is_in_use_can_be_read_at_any_time(heap, allocs):
    """There are so many stacks that the recorder drops their accounts meanwhile, but it must keep the block's."""
    with started(*heap.command(*EXACT, "--", allocs, "paths", "hold", "wait", "phases", "paths", "let-go")) as recorder:
        heap.wait_until_recorded(lambda so_far: "held" in figures(so_far, "inuse"), "the file shows the block")
        seconds = (heap.profile().info["duration_ns"] - 1000) / 1e9
        recorder.communicate("\n")
    profile = heap.profile()
    assert_has(figures(profile, "alloc"), on_even_path=(327680, 32768), on_odd_path=(655360, 32768))
    assert_has(figures(profile, "inuse"), held=None, kept=(5000, 1))
    assert_has(figures(profile, "inuse", "--until", f"{seconds:.6f}"), held=(123456, 1), kept=None)
    assert_has(figures(profile, "inuse", "--since", f"{seconds:.6f}"), held=(-123456, -1), kept=(5000, 1))


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL], ids=["stopped", "killed"])
def test_the_target_waits_for_the_recorder_only_while_that_lives(heap, allocs, number):
    with started(*heap.command(*EXACT, "--", allocs, "wait", "phases", "wait")) as recorder:
        pid = int(recorder.stdout.readline())
        recorder.send_signal(number)
        wait_until(lambda: status_of(recorder.pid, "State") in "TZ", "the recorder stands still")
        print(file=recorder.stdin, flush=True)
        if number == signal.SIGSTOP:
            wait_until(lambda: "futex" in Path(f"/proc/{pid}/wchan").read_text(), "the target waits for room")
            recorder.send_signal(signal.SIGCONT)
        assert int(recorder.stdout.readline()) == pid
        recorder.communicate("\n")
    if number == signal.SIGSTOP:
        assert_has(figures(heap.profile(), "alloc"), first_phase=(30000000, 3000), second_phase=(10000000, 1000))


def library_path(name):
    path = run(need("cc"), f"-print-file-name=lib{name}").stdout.strip()
    if not os.path.isabs(path):
        pytest.skip(f"lib{name} is not installed")
    return path


@pytest.mark.parametrize(
    "how", ["glibc", "plugin", "linked jemalloc", "linked tcmalloc", "preloaded jemalloc", "script tcmalloc"]
)
def test_new_and_delete_count_once_over_any_allocator(heap, workshop, how):
    way, _, allocator = how.partition(" ")
    library = allocator and library_path({"jemalloc": "jemalloc.so", "tcmalloc": "tcmalloc_minimal.so"}[allocator])
    flags = {"linked": ["-Wl,--no-as-needed", library], "plugin": ["-shared", "-fPIC"]}.get(way, [])
    command = [workshop.build("gcc", "news.cpp", *flags)]
    if way == "plugin":  # The program has no C++ library of its own.
        command = [workshop.build("cc", "allocs.c"), f"load={command[0]}"]
    if way == "script":
        command = ["sh", "-c", f'LD_PRELOAD={library}:$LD_PRELOAD exec "$0"', *command]
    if way == "preloaded":  # Not for plateau itself, which may be sanitized.
        command = ["env", f"LD_PRELOAD={library}", *command]
    profile = heap.record(*command, options=EXACT)
    leaked = (10 * (100 + 768 + 32), 30)
    assert_has(figures(profile, "alloc", column="total"), deleted=(21360, 80), leaked=leaked, in_vector=(40000, 10))
    assert_has(figures(profile, "inuse", column="total"), deleted=None, leaked=leaked, in_vector=None)
    assert not any(re.search(r"operator new|::allocate", name) for name in figures(profile, "alloc"))
    assert profile.done.stdout.strip() == (allocator or "glibc")


def test_an_allocator_in_the_recorders_own_environment_stays_behind_the_library(plateau):
    environment = os.environ | {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    done = run(plateau, "record", *EXACT, "--", "printenv", "LD_PRELOAD", env=environment)
    assert done.stdout.strip().endswith("/libplateau-heap.so:libm.so.6")


def test_rust(heap, workshop):
    with workshop.place("boxes", "rustc") as program:
        if not program.exists():
            run(need("rustc"), "-O", "-g", "-o", program, TARGETS / "boxes.rs")
    profile = heap.record(program, options=EXACT)
    assert_has(figures(profile, "alloc", column="total"), **{"boxes::dropped": (600000, 200)})
    assert_has(figures(profile, "inuse", column="total"), **{"boxes::leaked": (30000, 100), "boxes::dropped": None})
    assert not any(re.search(r"__r(ust|dl)_|alloc::alloc::", name) for name in figures(profile, "alloc"))


def test_python_callers(heap):
    profile = heap.record(PYTHON, "-I", "-S", "-c", (TARGETS / "buffers.py").read_text(), options=HEAP)
    found = figures(profile, "alloc")
    assert_estimates(found["passing"], {100001: 600})
    assert_estimates(found["staying"], {50001: 600})
    assert profile.count("<module>", "work", "staying") and profile.count("Thread.run", "work", "passing")
    growth = next(
        finding for finding in explain(profile, "--own", "<string>")["findings"] if finding["cause"] == "growth"
    )
    assert (growth["own_caller"]["name"], growth["own_caller"]["line"]) == ("staying", line_of("buffers.py", "staying"))


def test_counts_are_heaptracks_and_samples_come_close(heap, plateau):
    Path("query.sql").write_text((ROOT / "bench" / "query.sql").read_text().replace("500000", "15000"))
    command = [need("sqlite3"), "-init", "/dev/null", ":memory:", ".read query.sql"]
    run(need("heaptrack"), "--raw", "-o", "theirs", *command)
    (raw,) = Path().glob("theirs.raw.*")
    events = run(need("zstd") if raw.suffix == ".zst" else "gzip", "-dc", raw).stdout
    # Its first allocation is the exception pool of the C++ library that it brings along.
    sizes = [int(size, 16) for size in re.findall(r"^\+ (\w+)", events, re.M)][1:]

    # As the same user, since sqlite3 looks up who that is.
    ours = replace(heap, restrictions=("perf_event_open", "ptrace"))
    exact = ours.record(*command, options=EXACT)
    assert (exact.top()["total"], exact.top("--metric", "alloc_objects")["total"]) == (sum(sizes), len(sizes))
    assert len(sizes) > 50000
    assert exact.info["truncated"] == 0

    interval = 100
    large = {
        name: size
        for name, size in amounts(exact, "alloc_space", column="total").items()
        if SIGMAS * math.sqrt(interval * size) < 0.05 * size
    }
    sampled = ours.record(*command, options=(*HEAP, "--heap-interval", interval))
    assert len(set(large.values())) >= 5
    assert part(amounts(sampled, "alloc_space", column="total"), large) == pytest.approx(large, rel=0.05)


def test_explain_tells_churn_from_growth(heap, allocs, growing):
    def found(profile, *options):
        diagnosis = explain(profile, *options)
        callers = [
            (each["cause"], each["own_caller"]["name"], each["own_caller"]["line"]) for each in diagnosis["findings"]
        ]
        return diagnosis["verdict"], callers

    churn = ("churn", "scratch", line_of("allocs.c", "scratch"))
    leak = ("growth", "remember", line_of("allocs.c", "remember"))
    verdict, callers = found(growing)
    assert verdict == "churn-and-growth"
    assert callers[:2] == [churn, leak]
    assert re.search(
        rf"in use at the end come from \w*strdup, called from remember \(allocs.c:{leak[2]}\)", growing.done.stderr
    )
    assert f"bytes allocated come from scratch (allocs.c:{churn[2]})" in growing.done.stderr
    assert "that is a leak" in growing.ask("explain")
    assert ("growth", "first_phase") in [each[:2] for each in found(growing, "--metric", "peak_space")[1]]

    assert found(heap.record(allocs, "hold", "churn", options=HEAP)) == ("churn", [churn])
    assert found(heap.record(allocs, "leak", options=HEAP)) == ("growth", [leak])
    little = heap.record(allocs, "hold", options=HEAP)
    assert explain(little)["verdict"] == "too-few-samples"
    assert explain(little)["next"].startswith("plateau record --mode heap --heap-interval 1 -- ")


def test_margins_follow_from_the_interval(growing):
    """Of bytes, a draw is one interval. Of objects, it is nearly as many as a sample of the smallest stands for."""
    for metric, name, grains in [("alloc_space", "scratch", (1, 1)), ("alloc_objects", "scratch", (1 / 240, 1 / 200))]:
        table = growing.top("--metric", metric)
        row = next(row for row in table["rows"] if row["name"] == name)
        share, (low, high) = row["self"] / table["total"], row["self_ci"]
        grain = table["total"] * ((high - low) / 2 / 1.96) ** 2 / (share * (1 - share))
        assert 0.98 * grains[0] < grain / INTERVAL < 1.02 * grains[1]


@pytest.mark.parametrize("name", ["speedscope", "firefox", "callgrind"])
def test_an_export_is_no_more_certain_than_its_source(growing, plateau, name):
    run(plateau, "convert", "--to", name, "-o", "exported", growing.path)
    exported = Profile(plateau, "exported")
    assert "counted exactly" not in exported.ask("top")
    ours, theirs = (profile.top("--plumbing")["rows"][0] for profile in (growing, exported))
    widths = [row["self_ci"][1] - row["self_ci"][0] for row in (ours, theirs)]
    assert 0.95 < widths[1] / widths[0] < 1.2


def test_diff_and_pprof(heap, allocs, growing, plateau):
    fixed = heap.record(allocs, "churn", "phases", options=HEAP)
    change = json.loads(run(plateau, "diff", "--json", "--metric", "inuse_space", growing.path, fixed.path).stdout)
    rows = {row["name"]: row for row in change["rows"]}
    assert (change["basis"], change["verdict"]) == ("absolute", "improved")
    assert rows["remember"]["significant"] and rows["remember"]["total_new"] == 0

    run(plateau, "convert", "--to", "pprof", "-o", "heap.pb.gz", growing.path)
    for metric in "alloc_space", "alloc_objects", "inuse_space", "inuse_objects":
        table = growing.top("--metric", metric)
        assert (
            pprof_costs("heap.pb.gz", table)
            == costs(table)
            == costs(Profile(plateau, "heap.pb.gz").top("--metric", metric))
        )


def test_the_viewer_agrees_with_top_and_shows_the_level(growing, plateau, browser, folder):
    path = folder / "page.html"
    run(plateau, "flame", "-o", path, growing.path)
    until = f"{growing.info['duration_ns'] / 2e9:.4f}"
    for metric, options in [("alloc_space", []), ("alloc_objects", []), ("inuse_objects", ["--until", until])]:
        page = Page(browser, path, f"view=table&metric={metric}" + (f"&until={until}" if options else ""))
        if growing.top("--metric", metric, *options)["total"]:
            assert_table_is_tops(page, plateau, "--metric", metric, *options, growing.path)

    page = Page(browser, path)
    page.click("#findings li:nth-child(2) .finding")
    assert page.address["metric"] == "inuse_space"
    assert page.crumbs[-2] == "remember"
    page.choose("view", "timeline")
    page.point_at_track(0)
    (level,) = re.findall(r"up to ([\d.]+) MiB in use", page.text("#tooltip"))
    left, peak = (growing.top("--metric", metric)["total"] / 2**20 for metric in ("inuse_space", "peak_space"))
    assert left - 0.1 <= float(level) <= peak + 0.1


def test_refusals(heap, build_once, plateau):
    static = build_once("allocs.c", "-static")
    assert "is statically linked, so --mode heap" in run(*heap.command(*HEAP, "--", static), status=125).stderr
    later = heap.record("sh", "-c", f"{static}; true", options=HEAP).done.stderr
    assert "is statically linked, so its allocations are not recorded" in later
    own = heap.record(build_once("allocs.c", "-DOWN_MALLOC"), options=HEAP).done.stderr
    assert "has an allocator linked into it statically" in own
    for words, remedy in [
        ([*HEAP, "-p", os.getpid()], "record --mode heap -- COMMAND"),
        ([*HEAP, "-F", "99", "--", "true"], "takes --heap-interval"),
        ([*HEAP, "--engine", "perf", "--", "true"], "takes no --engine"),
        ([*HEAP, "--heap-interval", "0", "--", "true"], "--heap-interval"),
        (["--heap-interval", "1", "--", "true"], "goes with --mode heap"),
    ]:
        assert remedy in run(plateau, "record", *words, status=2).stderr
