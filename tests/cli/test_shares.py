"""Time is shared out truly, and adds up to what the kernel counted."""

import os

import pytest
from harness import also_signal, margin, need, together, wait_until


@together
@also_signal
def test_known_shares(any_recorder, build, cpu_of):
    profile = any_recorder.record(cpu_of, build("shares.c"), 1)
    profile.assert_whole()
    profile.assert_cpu_matches_kernel()
    shares = profile.shares()
    for name, share in {"half": 0.5, "three_tenths": 0.3, "fifth": 0.2}.items():
        assert shares[name] == pytest.approx(share, abs=margin(share, profile.samples))


@pytest.mark.parametrize("rate", [199, 997, 3000])
def test_rate(recorder, build_once, rate):
    profile = recorder.record(build_once("shares.c"), 0.6, options=["-F", rate])
    # The ptrace engine keeps to the clock on the wall, which also runs while the target is stopped.
    least = min(rate, 1000) if recorder.engine == "ptrace" else rate
    assert 0.7 * least * profile.info["cpu_ns"] < profile.samples * 1e9 < 1.3 * rate * profile.info["duration_ns"]


def test_a_high_rate_that_may_give_way_is_reached_in_a_calm_moment(ptrace_recorder, build_once):
    def keeps_the_rate():
        profile = ptrace_recorder.record(build_once("shares.c"), 0.3, options=["-F", 3000])
        return profile.samples * 1e9 > 0.7 * 3000 * profile.info["cpu_ns"]

    wait_until(keeps_the_rate, "the rate is reached")


@together
@also_signal
def test_eight_threads_get_equal_shares(any_recorder, build, cpu_of):
    profile = any_recorder.record(cpu_of, build("threads.c"), 8, 0.25)
    profile.assert_whole()
    profile.assert_cpu_matches_kernel()
    for shares in profile.shares("self"), profile.shares("self", "--by", "thread"):
        for worker in range(8):
            assert shares[f"worker_{worker}"] == pytest.approx(1 / 8, abs=margin(1 / 8, profile.samples))


@also_signal
def test_500_busy_threads(any_recorder, build, cpu_of):
    profile = any_recorder.record(cpu_of, build("threads.c"), 500, 0.012)
    profile.assert_whole(is_burst=True)
    profile.assert_cpu_matches_kernel()
    assert profile.info["threads"] == 502
    assert sum(profile.count(f"worker_{worker}") for worker in range(8)) > 0.9 * profile.samples


@also_signal
def test_2000_short_lived_children(any_recorder, build, cpu_of):
    profile = any_recorder.record(cpu_of, build("children.c"), 2000)
    profile.assert_whole()
    profile.assert_cpu_matches_kernel()
    assert profile.info["processes"] == 2002
    assert profile.count("main", "brief_work") >= 50


@pytest.mark.parametrize("phase", [0, 0.33, 0.67])
@also_signal
@pytest.mark.parametrize("between", ["spin", "sleep"])
def test_work_with_the_samplers_own_period(recorder, build, phase, between):
    seconds = 2 if recorder.engine == "signal" else 1  # It takes fewer samples.
    profile = recorder.record(build("periodic.c"), 997, phase, seconds, between)
    early, late, total = map(float, profile.done.stdout.split())
    shares = profile.shares()
    for name, share in {"early": early / total, "late": late / total}.items():
        assert shares[name] == pytest.approx(share, abs=margin(share, profile.samples))


def test_on_a_single_cpu(recorder, build_once, cpu_of):
    cpu = min(os.sched_getaffinity(0))
    profile = recorder.record(cpu_of, build_once("shares.c"), 0.8, preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    profile.assert_whole()
    profile.assert_cpu_matches_kernel()
    assert profile.shares()["half"] == pytest.approx(0.5, abs=margin(0.5, profile.samples))


@together
@also_signal
def test_exec_from_a_second_thread(recorder, build_once, cpu_of):
    profile = recorder.record(cpu_of, build_once("children.c"), "from-thread")
    profile.assert_whole()
    profile.assert_cpu_matches_kernel()
    for name in "exec_again", "work_after_exec":
        assert profile.shares()[name] == pytest.approx(0.5, abs=margin(0.5, profile.samples))


@together
@also_signal
def test_system_time_never_vanishes(any_recorder, cpu_of):
    profile = any_recorder.record(cpu_of, need("dd"), "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=3000")
    profile.assert_cpu_matches_kernel()
    for shares in profile.shares(), profile.shares("self", "--by", "process"):
        assert profile.info["not_sampled_ns"] == pytest.approx(shares["[not sampled]"] * profile.info["cpu_ns"])


@together
def test_kernel_frames_where_permitted(perf_recorder, folder):
    if os.geteuid():
        pytest.skip("sampling the kernel takes root")

    def record():
        command = [need("dd"), "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=2000"]
        return perf_recorder.record(*command, env=os.environ | {"XDG_CACHE_HOME": str(folder)})

    profile = record()
    profile.assert_whole()
    assert profile.shares("self", "--by", "module")["[kernel]"] > 0.8

    # The names are kept for this boot, and for no other.
    cache = folder / "plateau" / "kernel-symbols"
    cache.write_text(cache.read_text().replace(" ksys_read\n", " from_the_cache\n"))
    assert record().shares()["from_the_cache"] > 0.8
    cache.write_text("x" + cache.read_text()[1:])
    assert record().shares()["ksys_read"] > 0.8
    assert profile.shares()["ksys_read"] > 0.8
