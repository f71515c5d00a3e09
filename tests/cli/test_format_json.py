"""What the JSON formats share: the reader, against Python's, and files as people have them."""

import gzip
import json
import random
import re

import pytest
from harness import run
from json_formats import (
    backwards,
    cpuprofile,
    evented,
    gecko,
    refusal,
    report,
    rows_of,
    sampled,
    speedscope,
    stacks_of,
    v8_frame,
)

HEAP = {"head": {"callFrame": v8_frame("(root)"), "children": [{"callFrame": v8_frame("a"), "selfSize": 64}]}}
DOCUMENTS = {
    "cpuprofile": (cpuprofile([2, 3, 3], [10, 10, 10]), {"a": 1, "b": 2}),
    "heapprofile": (HEAP, {"a": 64}),
    "speedscope": (
        speedscope("ab", sampled([[0], [0, 1]], [1, 2]), sampled([[1]], [4])),
        {"a": 1, "a;b": 2, "b": 4},
    ),
    "firefox": (gecko(["(root)", "a", "b"], [[1, 0], [2, 2], [2, 4]]), {"a": 1, "a;b": 2}),
}
FORMS = {
    "keys backwards": lambda document: json.dumps(backwards(document)).encode(),
    "indented, CRLF": lambda document: json.dumps(document, indent="\t").replace("\n", "\r\n").encode(),
    "UTF-16": lambda document: json.dumps(document).encode("utf-16"),
    "gzip, marked": lambda document: gzip.compress(json.dumps(document).encode("utf-8-sig")),
    "comments": lambda document: f"# made by hand\n\n{json.dumps(document)}\n// the end\n".encode(),
    "late keys": lambda document: json.dumps({"notes": ["x" * 99] * 9000, **document}).encode(),
    "wrapped": lambda document: json.dumps({"id": 3, "result": {"profile": document}}).encode(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", DOCUMENTS)
def test_form_changes_nothing(plateau, folder, name, form):
    document, stacks = DOCUMENTS[name]
    (folder / "in").write_bytes(FORMS[form](document))
    done = run(plateau, "convert", "--to", "folded", "in")
    assert (done.stdout, done.stderr) == ("".join(f"{stack} {count}\n" for stack, count in stacks.items()), "")
    assert json.loads(run(plateau, "info", "--json", "in").stdout)["format"] == name


def test_other_text_is_reported(plateau):
    text = json.dumps(DOCUMENTS["cpuprofile"][0])
    done = run(plateau, "convert", "--to", "folded", "-", input=f"\nMonday's run\n{text}\n{text}\n")
    assert done.stdout == "a 1\nb 2\n"
    assert re.search(r"skipped 2 lines .* line 2\n", done.stderr)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_cut_file_never_yields_more_than_it_held(plateau, name):
    document, stacks = DOCUMENTS[name]
    text, loaded = json.dumps(document), 0
    for size in [*range(20, len(text), 13), len(text) - 1]:
        done = run(plateau, "convert", "--to", "folded", "-", input=text[:size], status=None)
        assert "it was cut" in done.stderr, text[:size]
        assert all(int(count) <= stacks[stack] for stack, count in map(str.split, done.stdout.splitlines()))
        loaded += bool(done.stdout)
    assert loaded


def test_formats_merge(plateau, folder):
    for name, (document, _) in DOCUMENTS.items():
        (folder / name).write_text(json.dumps(document))
    assert run(plateau, "convert", "--to", "folded", *DOCUMENTS).stdout == "a 3\na;b 4\nb 6\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"traceEvents": []}', "a Chrome trace"),
        ('[{"ph": "X"}]', "a Chrome trace"),
        ('{"snapshot": {}, "nodes": [1, 2]}', "heap snapshot"),
        ('{\n"size": 1\n}', "holds no profile"),
        ('{"meta": {}}', "holds no threads"),
        ('{"nodes": [{"id": 1}]}', "holds no call frames"),
        ('{"nodes": [],\n "samples": [1, "2"]}', 'line 2, column 17: expected a number, found `"`'),
        ('{"a": ' + "[" * 2_000_000, "nested more than 1000000 deep"),
        ('{"a": ' + "1" * 500 + "}", "longer than 400 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_other_json_is_named(plateau, text, words):
    assert words in refusal(plateau, text)


def test_folded_stacks_may_look_like_json(plateau):
    assert stacks_of(plateau, '{"a":1};f 2\n{main};g 3\n') == {'{"a":1};f': 2, "{main};g": 3}


def test_strings_equal_pythons(plateau):
    """There are enough for escapes to straddle the input's blocks."""
    chance = random.Random(1)
    names = {"".join(chance.choices('ab"\\/\b\f\n\r\t\0\x1bé한😀', k=30)) for _ in range(4000)}
    document = speedscope(names, sampled([[at] for at in range(len(names))], [1] * len(names)))
    for text in json.dumps(document).replace("/", "\\/"), json.dumps(document, ensure_ascii=False):
        assert {row["name"] for row in rows_of(plateau, text)} == names
    halves = speedscope(["\ud83dx\ude00\ud83d😀"], sampled([[0]], [1]))
    assert rows_of(plateau, halves)[0]["name"] == "\ufffdx\ufffd\ufffd😀"


def test_damaged_texts_are_judged_as_python_does(plateau):
    chance = random.Random(2)
    whole = '{"k": [0, -1.5e+3, 20E-1, true, false, null, "a\\n\\u00e9", {}, [[]],\n {"x": {"y": ""}}]}'
    start = json.dumps(speedscope("a", evented([("O", 0, 0), ("C", 0, 1)])))[:-1] + ', "more": '
    accepted = 0
    for _ in range(200):
        at = chance.randrange(len(whole))
        text = start + whole[:at] + chance.choice(["", *'{}[]",:.-+e01\\ \t\n']) + whole[at + chance.randint(0, 1) :]
        text += ', "last": "words"}'
        done = run(plateau, "info", "-", input=text, status=None)
        try:
            json.loads(text)
        except json.JSONDecodeError as error:
            assert done.stderr, text
            if place := re.search(r"line (\d+), column (\d+)", done.stderr):
                # Python points at the start of a bad word, number or escape.
                assert int(place[1]) == error.lineno and 0 <= int(place[2]) - error.colno <= 5, text
        else:
            assert (done.returncode, done.stderr) == (0, ""), text
            accepted += 1
    assert 20 < accepted < 180


DEPTH = 200_000


def deep_heap():
    node = '{"callFrame":{"functionName":"f"},"selfSize":0,"children":['
    return (
        '{"head":' + node * (DEPTH - 1) + '{"callFrame":{"functionName":"f"},"selfSize":1}' + "]}" * (DEPTH - 1) + "}"
    )


@pytest.mark.parametrize(
    "make",
    [
        deep_heap,
        lambda: speedscope("f", sampled([[0] * DEPTH], [1])),
        lambda: gecko(["f"] * DEPTH, [[DEPTH - 1, 0]]),
    ],
    ids=["v8", "speedscope", "firefox"],
)
def test_deep_stack(plateau, make):
    assert stacks_of(plateau, make()) == {";".join("f" * DEPTH): 1}


@pytest.mark.parametrize("name", ["speedscope", "firefox"])
def test_round_trip(plateau, name):
    text = '[truncated];f 2\n[unknown] 1\nmain;</script>"é 0.25\nmain;read;vfs_read_[k] 7\n'
    written = run(plateau, "convert", "--to", name, "-", input=text).stdout
    assert run(plateau, "convert", "--to", "folded", "-", input=written).stdout == text
    info = report(plateau, "info", written)
    assert (info["format"], info["metrics"], info["truncated"]) == (name, ["samples"], 2)


@pytest.mark.parametrize("metric", ["samples", "cpu", "wall"])
@pytest.mark.parametrize("name", ["speedscope", "firefox"])
def test_round_trip_keeps_the_metric(plateau, name, metric):
    text = json.dumps(cpuprofile([2, 3, 2, 3], [5, 1.001, 1234567.891, 3], names=["a", "(idle)"]))
    written = run(plateau, "convert", "--to", name, "--metric", metric, "-", input=text).stdout
    assert stacks_of(plateau, written, "--metric", metric) == stacks_of(plateau, text, "--metric", metric)
