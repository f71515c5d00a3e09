import json
import lzma
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, TARGETS, Profile, need, run

EVENTS = {
    "jdk.ExecutionSample": "period=10ms",
    "jdk.NativeMethodSample": "period=10ms",
    "jdk.ObjectAllocationSample": "stackTrace=true",
    "jdk.ObjectAllocationInNewTLAB": "stackTrace=true",
    "jdk.JavaMonitorEnter": "stackTrace=true",
}


@pytest.fixture(scope="module")
def recording(workshop):
    path = workshop.folder / "busy.jfr"
    settings = ",".join(f"+{event}#enabled=true,+{event}#{setting}" for event, setting in EVENTS.items())
    run(need("javac"), "-encoding", "UTF-8", "-d", workshop.folder, TARGETS / "Busy.java")
    run(
        "java",
        f"-XX:StartFlightRecording:filename={path},settings=none,{settings}",
        "-cp",
        workshop.folder,
        "Busy",
        800,
    )
    return path


@pytest.fixture(scope="module")
def events(recording):
    """As the JDK's own tool reads them."""
    printed = run(need("jfr"), "print", "--json", "--stack-depth", "64", recording).stdout
    return [(event["type"], event["values"]) for event in json.loads(printed)["recording"]["events"]]


def name_of(frame):
    return f"{frame['method']['type']['name'].replace('/', '.')}.{frame['method']['name']}"


def test_stacks_and_lines_are_those_that_the_jdk_reads(plateau, recording, events):
    traces = [values["stackTrace"]["frames"] for kind, values in events if kind == "jdk.ExecutionSample"]
    profile = Profile(plateau, recording)
    assert profile.info["format"] == "jfr"
    assert len(traces) > 5
    assert profile.stacks() == Counter(tuple(name_of(frame) for frame in reversed(trace)) for trace in traces)
    lines = Counter({(row["name"], row["line"]): row["self"] for row in profile.top("--by", "line")["rows"]})
    assert +lines == Counter((name_of(trace[0]), max(trace[0]["lineNumber"], 0)) for trace in traces)


def test_samples_in_native_code_are_counted_apart(plateau, recording, events):
    leaves = [values["stackTrace"]["frames"][0] for kind, values in events if kind == "jdk.NativeMethodSample"]
    rows = Profile(plateau, recording).top("--metric", "native_samples")["rows"]
    assert leaves and {row["name"]: row["self"] for row in rows if row["self"]} == Counter(map(name_of, leaves))


def test_allocations_and_locks_have_metrics_of_their_own(plateau, recording, events):
    def total(kind, field):
        return sum(values[field] for its_kind, values in events if its_kind == kind)

    profile = Profile(plateau, recording)
    assert profile.top("--metric", "alloc_space")["total"] == total("jdk.ObjectAllocationSample", "weight") > 0
    assert profile.top("--metric", "tlab_space")["total"] == total("jdk.ObjectAllocationInNewTLAB", "tlabSize") > 0
    assert profile.top("--metric", "tlab_space", "--label", r"class=\[J")["rows"][0]["name"] == "Busy.allocate"

    waited = [values["duration"] for kind, values in events if kind == "jdk.JavaMonitorEnter"]
    lock = profile.top("--metric", "lock")
    assert lock["total"] / 1e9 == pytest.approx(sum(float(re.fullmatch("PT(.*)S", text)[1]) for text in waited))
    assert (lock["rows"][0]["name"], lock["rows"][0]["self_ci"]) == ("Busy.contend", None)
    assert profile.top("--metric", "lock", "--by", "thread")["rows"][0]["name"] == "wäiter"


def test_execution_and_cpu_time_samples_are_never_added_together(plateau):
    """The file is of Busy.java on JDK 25, whose `jfr summary` counts 42 of the one and 62 of the other, at 10 ms."""
    profile = Profile(plateau, ROOT / "tests" / "data" / "jdk-25-cpu-time.jfr.xz")
    assert (profile.top("--metric", "samples")["total"], profile.top("--metric", "cpu")["total"]) == (42, 620_000_000)
    assert profile.info["not_sampled_ns"] == 0
    low, high = next(row for row in profile.top()["rows"] if row["name"] == "Busy.compute")["total_ci"]
    assert 0.7 < low < high


def test_chunks_add_up_and_a_cut_file_keeps_those_that_are_whole(plateau, recording):
    one = Profile(plateau, recording)
    data = recording.read_bytes()
    Path("three").write_bytes(data * 3)
    assert Profile(plateau, "three").stacks() == one.stacks() + one.stacks() + one.stacks()
    for kept in 10, 100, len(data) // 2, len(data) - 200:
        Path("cut").write_bytes(data * 2 + data[:kept])
        assert "ends early" in run(plateau, "info", "cut").stderr
        assert 2 * one.samples <= Profile(plateau, "cut").samples <= 3 * one.samples


@pytest.mark.parametrize(
    ("offset", "patch", "message"),
    [(4, b"\0\x09", "JFR version 9"), (8, b"\x7f", "the limit is 4 GiB"), (68, b"\0", "impossible size")],
)
def test_damage_is_named(plateau, offset, patch, message):
    data = lzma.decompress((ROOT / "tests" / "data" / "jdk-25-cpu-time.jfr.xz").read_bytes())
    Path("bad").write_bytes(data[:offset] + patch + data[offset + len(patch) :])
    said = run(plateau, "top", "bad", status=1).stderr
    assert "bad: the chunk at offset 0" in said
    assert message in said
