"""The signal engine's fine timer, which samples between the kernel's ticks."""

import time

import pytest
from harness import margin, run

CLOCK_MONOTONIC_COARSE = 6
TICK_HZ = round(1 / time.clock_getres(CLOCK_MONOTONIC_COARSE))


@pytest.mark.parametrize(("periods_in_tick", "phase"), [(1, 0), (1, 0.4), (1, 0.8), (4, 0.7)])
@pytest.mark.parametrize("between", ["spin", "sleep"])
def test_work_in_step_with_the_tick(signal_recorder, build_once, periods_in_tick, phase, between):
    seconds = 1 if between == "spin" else 1.6
    profile = signal_recorder.record(build_once("periodic.c"), TICK_HZ * periods_in_tick, phase, seconds, between)
    early, late, total = map(float, profile.done.stdout.split())
    shares = profile.shares()
    profile.assert_whole()
    for name, share in {"early": early / total, "late": late / total}.items():
        assert shares[name] == pytest.approx(share, abs=margin(share, profile.samples))


def test_the_fine_timer_ends_no_wait_and_leaves_no_frame(signal_recorder, build_once):
    profile = signal_recorder.record(build_once("poller.c"), "guarded", 800)
    assert profile.done.stdout == "2\n"
    waits = run(profile.plateau, "convert", "--to", "folded", "--metric", "wait", profile.path).stdout
    assert ";wait_in_libc;epoll_wait " in waits
    assert "epoll_wait;epoll_wait" not in waits


@pytest.mark.parametrize("kind", ["stdio", "bare"])
def test_a_wait_that_no_wrapper_sees_is_carried_on(signal_recorder, build_once, kind):
    assert signal_recorder.record(build_once("poller.c"), kind, 10).done.stdout == "2\n"


def test_work_after_such_a_wait_is_not_charged_to_the_next_call(signal_recorder, build_once):
    profile = signal_recorder.record(build_once("poller.c"), "locked", 150)
    assert profile.count("work_after_lock", "write") < 0.25 * profile.count("work_after_lock")


def test_other_threads_get_no_fine_timer(signal_recorder):
    script = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done; grep -c ^ID: /proc/$$/timers; true"
    assert signal_recorder.record("sh", "-c", script).done.stdout == "1\n"
