"""The Firefox Profiler's Gecko and processed formats."""

import json

import pytest
from harness import ROOT, run
from json_formats import backwards, gecko, refusal, report, rows_of, stacks_of

DATA = ROOT / "tests" / "data"


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("0x5010", ("libxul.so+0x1010", "/lib/libxul.so", None, None)),
        ("0x9000", ("0x9000", None, None, None)),
        ("f(int) (in libc.so.6) + 12", ("f(int)", "libc.so.6", None, None)),
        ("f (in libc.so.6) (f.c:3)", ("f", "libc.so.6", "f.c", None)),
        ("draw (http://localhost:80/a.js:12:3)[4]", ("draw", None, "http://localhost:80/a.js", 12)),
        ("draw (loader.js -> file:///a%20b.js:12)", ("draw", None, "/a b.js", 12)),
        ("http://localhost/a.js:7:1", ("(anonymous) a.js:7:1", None, "http://localhost/a.js", 7)),
        ("Reflow http://localhost:80", ("Reflow http://localhost:80", None, None, None)),
    ],
)
def test_gecko_location(plateau, location, expected):
    (row,) = rows_of(plateau, gecko(["(root)", location], [[1, 0]]))
    assert tuple(row[key] or None for key in ("name", "module", "file", "line")) == expected


def test_subprocesses(plateau):
    child = gecko(["0x5001"], [[0, 1], [0, 3]], start=1500)
    old_child = child | {"libs": json.dumps(child["libs"])}
    parent = gecko(["main"], [[0, 0], [None, 2]], libs=[])
    for document in parent | {"processes": [child]}, parent | {"threads": [*parent["threads"], json.dumps(old_child)]}:
        assert stacks_of(plateau, document) == {"main": 1, "[unknown]": 1, "libxul.so+0x1001": 2}
        info = report(plateau, "info", document)
        assert (info["processes"], info["threads"], info["duration_ns"]) == (2, 2, 505_000_000)


def processed(version):
    """main calls work, into which step is inlined, and that enters the kernel."""
    strings = ["main", "work", "step", "vfs_read", "app.c", "app", "[kernel.kallsyms]"]
    libs = [{"name": "app", "path": "/bin/app", "codeId": "AB12"}, {"name": "[kernel.kallsyms]"}]
    stacks = {"frame": [0, 1, 2, 3], "prefix": [None, 0, 1, 2]}
    frames = {"func": [0, 1, 2, 3], "address": [16, 32, 32, 48], "line": [3, 8, 13, None], "inlineDepth": [0, 0, 1, 0]}
    funcs = {
        "name": [0, 1, 2, 3],
        "resource": [0, 0, 0, 1],
        "fileName": [4, 4, 4, None],
        "lineNumber": [1, 6, 11, None],
    }
    resources = {"lib": [0, 1], "name": [5, 6], "type": [1, 1]}
    tables = {"stackTable": stacks, "frameTable": frames, "funcTable": funcs, "resourceTable": resources}
    samples = {"stack": [2, 3, 0], "time": [10, 11, 15], "weight": [1, 4, 1], "threadCPUDelta": [900, 2000, None]}
    thread, shared = {"name": "app", "pid": "7", "tid": 7, "samples": samples}, {}
    meta = {"preprocessedProfileVersion": version, "interval": 1, "sampleUnits": {"threadCPUDelta": "µs"}}
    document = {"meta": meta, "shared": shared, "threads": [thread]}

    (document if version >= 41 else thread)["libs"] = libs
    (shared if version >= 56 else thread)["stringArray"] = strings
    (shared if version >= 60 else thread).update(tables)
    if version >= 50:
        samples["timeDeltas"] = [10, 1, 4]
        del samples["time"]
    if version >= 58:
        shared["sources"], funcs["source"] = {"filename": [4]}, [0, 0, 0, None]
        del funcs["fileName"]
    if version >= 66:
        stacks["prefixOffset"] = [0, 1, 1, 1]
        del stacks["prefix"]
    if version >= 75:
        frames |= {"lib": [0, 0, 0, 1], "flags": [18, 18, 19, 2], "line": [3, 8, 13, 99]}
        funcs |= {"flags": [28, 28, 28, 4], "source": [0] * 4, "lineNumber": [1, 6, 11, 99]}
        del frames["inlineDepth"], resources["lib"]
    return document


def assert_is_processed(plateau, document):
    path = "main;work;step"
    assert stacks_of(plateau, document) == {"main": 1, path: 1, f"{path};vfs_read_[k]": 4}
    assert stacks_of(plateau, document, "--metric", "cpu") == {path: 900_000, f"{path};vfs_read_[k]": 2_000_000}
    rows = rows_of(plateau, document, "--by", "line")
    assert {row["name"]: (row["module"], row["file"] or None, row["line"] or None, row["inlined"]) for row in rows} == {
        "main": ("/bin/app", "app.c", 3, False),
        "work": ("/bin/app", "app.c", 8, False),
        "step": ("/bin/app", "app.c", 13, True),
        "vfs_read": ("[kernel.kallsyms]", None, None, False),
    }
    assert report(plateau, "info", document)["duration_ns"] == 6_000_000


@pytest.mark.parametrize("version", [40, 49, 56, 58, 60, 66, 75])
def test_processed_versions(plateau, version):
    assert_is_processed(plateau, processed(version))
    assert stacks_of(plateau, backwards(processed(version)), "--metric", "wall")["main"] == 1_000_000


def test_written_file(plateau):
    command = [plateau, "convert", "--to", "firefox", "--metric", "samples", "-"]
    written = json.loads(run(*command, input=json.dumps(processed(49))).stdout)
    assert_is_processed(plateau, written)
    assert (written["libs"][0]["codeId"], written["libs"][0]["breakpadId"]) == ("ab12", "000012AB" + "0" * 25)
    (thread,) = written["threads"]
    assert (thread["name"], thread["pid"], thread["tid"]) == ("app", "7", 7)
    for table in (value for value in thread.values() if isinstance(value, dict)):
        assert {len(column) for column in table.values() if isinstance(column, list)} == {table["length"]}


def test_samply(plateau):
    """From `samply import` of a perf.data with 22 samples."""
    done = run(plateau, "convert", "--to", "folded", DATA / "samply-0.13.json")
    assert done.stdout == "libc.so.6+0x27249;spin+0x1135 19\nlibc.so.6+0x27249;spin+0x113f 3\n"
    assert "addresses in place of names" in done.stderr


@pytest.mark.parametrize(("kind", "metric", "value"), [("tracing-ms", "wall", 1e6), ("bytes", "bytes", 1)])
def test_weight_types(plateau, kind, metric, value):
    document = processed(49)
    document["threads"][0]["samples"]["weightType"] = kind
    assert stacks_of(plateau, document, "--metric", metric)["main"] == value
    assert "samples" not in report(plateau, "info", document)["metrics"]


def test_newer_version_warns(plateau):
    assert "version 99" in run(plateau, "top", "-", input=json.dumps(processed(99))).stderr


def test_damage(plateau):
    assert "sample 2: stack 5" in refusal(plateau, gecko(["a"], [[0, 0], [5, 1]]))
    assert 'has text for "stack"' in refusal(plateau, gecko(["a"], [["0", 0]]))
    circular = processed(49)
    circular["threads"][0]["stackTable"]["prefix"][0] = 3
    assert "the file is damaged" in refusal(plateau, circular)
    nested = gecko(["a"], [])
    for _ in range(9):
        nested = {"processes": [nested]}
    assert "nested more than 8 deep" in refusal(plateau, nested)
    wordy = gecko(["a" * 50_000], [[0, 0]])
    wordy["threads"][0]["frameTable"]["data"] = [[0]] * 9000
    assert "times its size" in refusal(plateau, wordy)


def test_a_schema_must_give_numbers(plateau):
    document = gecko(["a"], [[0, 0]])
    document["threads"][0]["samples"]["schema"]["stack"] = "0"
    assert "expected a number" in refusal(plateau, document)
