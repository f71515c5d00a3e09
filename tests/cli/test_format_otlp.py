"""Reading OTLP profiles. test_push.py has the Collector read what we write, and write what we read."""

import struct
from pathlib import Path

import pytest
from harness import ROOT, Profile, run
from receivers import field, folded, varint

DATA = ROOT / "tests" / "data"
START, SECOND = 1_800_000_000 * 10**9, 10**9
STRINGS = ["", "samples", "count", "cpu", "ms", "main", "_ZN3geo4areaEv", "schedule", "vmlinux", "/opt/libx.so"]
STRINGS += ["profile.frame.type", "kernel", "thread.name", "worker", "size", "By", "service.name", "shop"]


def text(number, string):
    return field(number, STRINGS.index(string))


def packed(number, *values):
    return field(number, b"".join(varint(value % 2**64) for value in values))


def times(*seconds):
    return field(5, b"".join(struct.pack("<Q", START + second * SECOND) for second in seconds))


DICTIONARY = field(
    2,
    *(
        field(1),
        field(1, text(4, "vmlinux")),
        field(1, field(1, 0x7000), field(2, 0x9000), field(3, 0x1000), text(4, "/opt/libx.so")),
    ),
    *(field(2), field(2, field(3, field(1, 2)), field(3, field(1, 1)))),
    *(field(2, field(1, 1), field(3, field(1, 3)), packed(4, 1)), field(2, field(1, 2), field(2, 0x7010))),
    *(field(3), field(3, text(1, "main")), field(3, text(2, "_ZN3geo4areaEv")), field(3, text(1, "schedule"))),
    *(field(5, string.encode()) for string in STRINGS),
    *(field(6), field(6, text(1, "profile.frame.type"), field(2, text(8, "kernel")))),
    field(6, text(1, "thread.name"), field(2, field(1, b"worker"))),
    field(6, text(1, "size"), field(2, field(3, 64)), text(3, "By")),
    *(field(7), field(7, packed(1, 2, 1)), field(7, field(1, 3), field(1, 1))),
)


def resource(*samples, kind=("samples", "count"), start=START):
    header = field(1, text(1, kind[0]), text(2, kind[1])) + b"\x19" + struct.pack("<Q", start) + field(4, 5 * SECOND)
    pairs = [
        field(1, text(3, "service.name"), field(2, text(8, "shop"))),
        field(1, field(1, b"process.pid"), field(2, field(3, 42))),
    ]
    return field(1, field(1, *pairs), field(2, field(2, header, *(field(2, sample) for sample in samples))))


def saved(data):
    Path("input").write_bytes(data)
    return "input"


def prefixed(message):
    return struct.pack(">I", len(message)) + message


TIMED = resource(field(1, 1) + packed(2, 2, 3) + times(0, 1, 3), field(1, 2) + times(4))
KERNEL, NAMELESS = "main;geo::area;schedule", "main;geo::area;libx.so+0x1010"


@pytest.mark.parametrize(
    "name", ["version-1.plateau", "small.pprof", "collector.otlp", "samply-0.13.json", "dialects.folded"]
)
def test_a_round_trip_keeps_every_stack(plateau, name):
    run(plateau, "convert", "--to", "otlp", "-o", "out", DATA / name)
    run(plateau, "convert", "--to", "pprof", "-o", "reference", DATA / name)
    copy, reference = Profile(plateau, "out"), Profile(plateau, "reference")
    assert copy.info["format"] == "otlp"
    for key in "samples", "truncated", "duration_ns", "processes", "threads":
        assert copy.info[key] == reference.info[key]
    for metric in reference.info["metrics"]:
        words = "convert", "--to", "folded", "--metric", metric
        assert sorted(copy.ask(*words).splitlines()) == sorted(reference.ask(*words).splitlines())


@pytest.mark.parametrize("message", [TIMED + DICTIONARY, DICTIONARY + TIMED], ids=["last", "first"])
def test_frames_times_and_attributes(plateau, message):
    profile = Profile(plateau, saved(message))
    assert sorted(profile.ask("convert", "--to", "folded").splitlines()) == [f"{NAMELESS} 1", f"{KERNEL}_[k] 3"]
    assert (profile.info["duration_ns"], profile.info["processes"]) == (5 * SECOND, 1)
    assert profile.top("--since", "2s")["total"] == 2
    assert profile.top("--thread", "worker")["total"] == profile.top("--label", "size=64 By")["total"] == 3
    assert profile.top("--label", "service.name=shop")["total"] == 4


def test_values_with_and_without_times(plateau):
    samples = field(1, 1) + packed(4, 2, 3) + times(0, 1), field(1, 2) + field(4, 7)
    path = saved(resource(*samples, kind=("cpu", "ms")) + DICTIONARY)
    assert folded(plateau, path, "cpu") == {KERNEL: 5 * 10**6, NAMELESS: 7 * 10**6}


def test_the_file_exporters_messages_add_up_and_may_be_cut(plateau):
    later = resource(field(1, 2) + packed(4, 10), start=START + 5 * SECOND)
    data = prefixed(TIMED + DICTIONARY) + prefixed(later + DICTIONARY)
    profile = Profile(plateau, saved(data))
    assert (profile.samples, profile.info["duration_ns"], profile.top("--since", "4.5s")["total"]) == (
        14,
        10 * SECOND,
        10,
    )
    assert "ends early" in run(plateau, "info", saved(data[:-1])).stderr
    assert Profile(plateau, "input").samples == 4


BROKEN = {
    "cut": ((TIMED + DICTIONARY)[:-3], "cut or damaged"),
    "joined": ((TIMED + DICTIONARY) * 2, "name each file by itself"),
    "another signal": (TIMED, "its dictionary is missing"),
    "version 1.9": (resource(field(1, 1) + packed(2, 1) + packed(3, 2) + times(0)) + DICTIONARY, "OTLP 1.10 and 1.11"),
    "uneven": (resource(packed(4, 1, 2) + times(0)) + DICTIONARY, "a sample is"),
    "dangling": (resource(field(1, 9) + times(0)) + DICTIONARY, "row 9 of its 3 stacks"),
    "overflow": (resource(packed(4, 2**62), kind=("cpu", "ms")) + DICTIONARY, "the limit"),
}


@pytest.mark.parametrize("case", BROKEN)
def test_bad_files_are_refused_with_the_reason(plateau, case):
    data, words = BROKEN[case]
    assert words in run(plateau, "top", saved(data), status=1).stderr
