"""record --event."""

import json
import os
import signal
from pathlib import Path

import pytest
from cgroups import mount_of, new_tree
from harness import line_of, need, run, started, status_of, together, wait_until

pytestmark = together
FAULTS = ("--event", "page-faults")
PAGES = 150  # With the program's start, they fit in an ordinary user's ring however late it is read.


@pytest.fixture
def faults(build_once):
    return build_once("faults.c")


@pytest.fixture(params=["perf", "unprivileged_perf"])
def event_recorder(request):
    return request.getfixturevalue(f"{request.param}_recorder")


@pytest.fixture(scope="module")
def events(plateau):
    return json.loads(run(plateau, "doctor", "--json", status=None).stdout)["events"]


def touched(profile):
    line = line_of("faults.c", "touch")
    return sum(
        row["self"] for row in profile.top("--by", "line")["rows"] if (row["name"], row["line"]) == ("touch", line)
    )


def test_every_page_is_at_its_line(event_recorder, faults):
    profile = event_recorder.record(faults, "touch", PAGES, options=FAULTS)
    assert profile.info["metrics"] == ["samples", "page-faults"]
    assert (profile.top()["metric"], profile.top()["unit"]) == ("page-faults", "count")
    assert (touched(profile), profile.info["lost"]) == (PAGES, 0)
    assert sum(n for stack, n in profile.stacks().items() if stack[:1] + stack[-1:] == ("_start", "touch")) >= PAGES
    assert profile.top()["rows"][0]["self_ci"] is None
    assert "of CPU" not in profile.done.stderr + profile.ask("top") + profile.ask("explain")
    assert profile.ask("explain").startswith("Shares are of its page-faults.\n")


def test_children_are_followed(event_recorder, faults):
    profile = event_recorder.record(faults, "child", 50, options=("-e", "faults"))
    assert (touched(profile), profile.info["processes"]) == (100, 2)


def test_a_period_weighs_its_samples(event_recorder, faults):
    profile = event_recorder.record(faults, "touch", 3000, options=(*FAULTS, "--period", "101"))
    assert profile.top()["total"] == 101 * profile.samples
    assert profile.top()["rows"][0]["self_ci"]
    assert touched(profile) == pytest.approx(3000, abs=101 * os.cpu_count())  # Each CPU keeps a remainder.
    assert profile.info["rate_hz"] == 0
    assert "Record with a smaller --period" in profile.done.stderr
    advised = profile.top()["total"] // 1000 | 1
    assert f"Next: plateau record --event page-faults --period {advised} -- " in profile.ask("explain")


def test_diff_allows_for_chance(plateau, perf_recorder, faults):
    for name, pages in ("base", 1000), ("near", 1003), ("far", 2000):
        perf_recorder.record(faults, "touch", pages, options=(*FAULTS, "--stack-copy", "1024")).path.rename(name)
    answers = [json.loads(run(plateau, "diff", "--json", "base", name).stdout) for name in ("near", "far")]
    assert [(it["metric"], it["verdict"]) for it in answers] == [
        ("page-faults", "no-change"),
        ("page-faults", "regressed"),
    ]


def test_deep_stacks_are_marked_or_copied(perf_recorder, faults):
    cut = perf_recorder.record(faults, "deep", 100, options=(*FAULTS, "--stack-copy", "4096"))
    assert cut.info["truncated"] >= 100 == touched(cut)
    assert "--stack-copy takes up to" in cut.done.stderr
    whole = perf_recorder.record(faults, "deep", 100, options=(*FAULTS, "--stack-copy", "32768"))
    assert whole.count("main", "deep", "touch") + whole.info["lost"] >= 100


def test_attaching(event_recorder, faults):
    with started(*event_recorder.target(faults, "told", PAGES)) as target:
        assert target.stdout.readline() == "ready\n"
        with started(*event_recorder.command(*FAULTS, "-p", target.pid)) as recorder:
            event_recorder.wait_until_recording()
            target.communicate("\n")
            assert recorder.wait() == 0
    assert touched(event_recorder.profile()) == PAGES


def test_a_cgroup(event_recorder, faults):
    enter = "sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"'
    with (
        new_tree(mount_of("cgroup2", "rw")) as tree,
        started(*enter, tree / "in", *event_recorder.target(faults, "told", PAGES)) as target,
    ):
        assert target.stdout.readline() == "ready\n"
        with started(*event_recorder.command(*FAULTS, "--cgroup", tree / "in")) as recorder:
            event_recorder.wait_until_recording()
            target.stdin.write("\n")
            target.stdin.flush()
            assert target.stdout.readline() == "done\n"
            recorder.terminate()
            assert recorder.wait() == 0
    assert touched(event_recorder.profile()) == PAGES


def test_a_loss_is_stated(perf_recorder, faults):
    """The recorder stands still until the target has gone, so no later record tells of the loss."""
    pages = 3000
    with started(faults, "told", pages) as target:
        assert target.stdout.readline() == "ready\n"
        with started(*perf_recorder.command(*FAULTS, "--stack-copy", "65528", "-p", target.pid)) as recorder:
            perf_recorder.wait_until_recording()
            recorder.send_signal(signal.SIGSTOP)
            tasks = Path(f"/proc/{recorder.pid}/task")
            wait_until(lambda: all(status_of(task.name, "State") == "T" for task in tasks.iterdir()), "it has stopped")
            target.communicate("\n")
            recorder.send_signal(signal.SIGCONT)
            assert "a larger --period" in recorder.communicate()[1]
    profile = perf_recorder.profile()
    assert profile.info["lost"] > 0
    assert pages <= touched(profile) + profile.info["lost"] <= pages + 50


def test_context_switches(perf_recorder, faults, events):
    if events["context-switches"]["works"] != "yes":
        pytest.skip(events["context-switches"]["cause"])
    profile = perf_recorder.record(faults, "nap", 200, options=("--event", "cs"))
    assert profile.top()["metric"] == "context-switches"
    assert "nanosleep" in profile.top()["rows"][0]["name"]
    kernels = int(profile.done.stdout)  # It may have been preempted just outside the loop, too.
    assert profile.count("main", "nap") == pytest.approx(kernels, abs=5)
    assert profile.top()["total"] >= kernels


def test_context_switches_are_refused_rather_than_empty(unprivileged_perf_recorder):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        assert unprivileged_perf_recorder.record("sleep", "0.01", options=("--event", "cs")).samples
        return
    done = run(*unprivileged_perf_recorder.command("--event", "cs", "--", "touch", "ran"), status=125)
    assert "happen in the kernel" in done.stderr
    assert not os.listdir()


@pytest.mark.parametrize("event", ["cycles", "instructions", "cache-misses", "branch-misses"])
def test_hardware_events_work_or_are_refused(perf_recorder, events, faults, event):
    """Which of the two depends on the machine, and the doctor must agree."""
    if events[event]["works"] == "yes":
        profile = perf_recorder.record(faults, "touch", 50000, options=("--event", event))
        assert profile.top()["metric"] == event
        assert profile.top()["total"] >= profile.samples > 0
        return
    assert events[event]["reason"] == "no-pmu"
    assert "no hardware counter" in run(*perf_recorder.command("-e", event, "--", "touch", "ran"), status=125).stderr
    assert not os.listdir()


def test_no_other_engine_stands_in(ptrace_recorder):
    done = run(*ptrace_recorder.command(*FAULTS, "--", "touch", "ran"), status=125)
    assert "only the perf engine" in done.stderr
    assert not os.listdir()


def test_warns_of_pythons_frames(perf_recorder):
    script = "x = b'x' * 1000000; input()"
    with started(*perf_recorder.command(*FAULTS, "--", need("python3"), "-S", "-c", script)) as recorder:
        perf_recorder.wait_until_recorded(lambda profile: profile.info["unread"] > 100, "Python has run")
        assert "Python frames are missing" in recorder.communicate("\n")[1]
    profile = perf_recorder.profile()
    assert profile.top()["total"] == profile.samples


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--event bogus", "page-faults or context-switches"),
        ("--event faults --engine ptrace", "only with the perf engine"),
        ("--event faults --mode cpu", "give only one"),
        ("--event faults -F 99", "--period, not -F"),
        ("--event cycles -F 99 --period 7", "not both"),
        ("--event faults --period 0", "--period takes"),
        ("--period 7", "only with --event"),
    ],
)
def test_wrong_usage(plateau, options, message):
    assert message in run(plateau, "record", *options.split(), "--", "true", status=2).stderr
