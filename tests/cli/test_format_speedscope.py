"""speedscope's format."""

import json
from collections import Counter

import pytest
from harness import ROOT, need, run
from json_formats import backwards, evented, refusal, report, rows_of, sampled, speedscope, stacks_of


@pytest.mark.parametrize(
    ("unit", "metric", "scale"),
    [
        ("seconds", "time", 1e9),
        ("milliseconds", "time", 1e6),
        ("microseconds", "time", 1e3),
        ("bytes", "bytes", 1),
        ("none", "samples", 1),
    ],
)
def test_weights(plateau, unit, metric, scale):
    document = speedscope("ab", sampled([[0, 1], [0], [0, 1], []], [0.5, 2, 1, 1], unit))
    assert stacks_of(plateau, document, "--metric", metric) == {"a": 2 * scale, "a;b": 1.5 * scale, "[unknown]": scale}
    assert report(plateau, "top", document)["metric"] == metric
    assert stacks_of(plateau, document)["a;b"] == (1.5 if unit == "none" else 2)


def test_events(plateau):
    events = [("O", 0, 10), ("O", 1, 11), ("O", 1, 13), ("C", 1, 16), ("C", 1, 16), ("C", 0, 20)]
    document = speedscope("ab", evented([*events, ("O", 1, 30), ("C", 1, 30.5)]))
    for form in document, backwards(document):
        assert stacks_of(plateau, form) == {"a": 5e6, "a;b": 2e6, "a;b;b": 3e6, "b": 0.5e6}
    assert rows_of(plateau, document)[0]["self_ci"] is None
    assert report(plateau, "info", document)["duration_ns"] == 20_500_000


def test_many_events_lose_nothing(plateau):
    events = [(kind, at % 2, at * 0.3 + after) for at in range(40_000) for kind, after in (("O", 0), ("C", 0.1))]
    assert stacks_of(plateau, speedscope("ab", evented(events))) == {"a": 2e9, "b": 2e9}


def test_a_frame_for_each_line_is_one_function(plateau):
    document = speedscope("ff", sampled([[0], [1]], [1, 2]))
    for line, frame in enumerate(document["shared"]["frames"], 5):
        frame |= {"file": "f.py", "line": line, "col": None}
    assert [(row["name"], row["self"]) for row in rows_of(plateau, document)] == [("f", 3)]
    assert {row["line"]: row["self"] for row in rows_of(plateau, document, "--by", "line")} == {5: 1, 6: 2}


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        (sampled([[2]], [1]), "frame 2 is used, but only 2 are listed"),
        (sampled([[-1]], [1]), "-1 can't be the index of a frame"),
        (sampled([[0], [1]], [1]), "2 samples and 1 weights"),
        (sampled([[0]], [1e30]), "passes 2^63"),
        (evented([("O", 0, 0), ("C", 1, 1)]), "isn't the innermost"),
        (evented([("O", 0, 5), ("C", 0, 1)]), "earlier than the one before"),
    ],
)
def test_damage(plateau, profile, words):
    assert words in refusal(plateau, speedscope("ab", profile))


def test_written_file_follows_the_schema(plateau):
    recording = ROOT / "tests" / "data" / "version-1.plateau"
    written = json.loads(run(plateau, "convert", "--to", "speedscope", "--metric", "cpu", recording).stdout)
    assert written["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    own = {}
    for profile in written["profiles"]:
        assert (profile["type"], profile["unit"], profile["startValue"]) == ("sampled", "nanoseconds", 0)
        assert profile["name"] and profile["endValue"] == sum(profile["weights"])
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            own[stack[-1]] = own.get(stack[-1], 0) + weight
    top = json.loads(run(plateau, "top", "--json", "-n", "0", "--metric", "cpu", recording).stdout)
    frames = written["shared"]["frames"]
    assert {frames[at]["name"].removesuffix("_[k]"): weight for at, weight in own.items()} == {
        row["name"]: row["self"] for row in top["rows"] if row["self"]
    }


@pytest.mark.parametrize(
    ("name", "form", "metric", "unit"),
    [
        ("version-1.plateau", "speedscope", "cpu", "nanoseconds"),
        ("jdk-25-cpu-time.jfr.xz", "speedscope", "samples", "none"),
        ("small.heapprofile", "speedscope", "inuse_space", "bytes"),
        ("version-1.plateau", "folded", "samples", "none"),
    ],
)
def test_speedscope_reads_what_we_write(plateau, name, form, metric, unit):
    bundle = next((ROOT / "node_modules/speedscope/dist/release").glob("speedscope-*.js"), None)
    if not bundle:
        pytest.skip("speedscope is not installed; run `npm ci`")
    path = ROOT / "tests" / "data" / name
    run(plateau, "convert", "--to", form, "--metric", metric, "-o", "written", path)
    theirs = json.loads(run(need("node"), ROOT / "tests/cli/speedscope_import.cjs", bundle, "written").stdout)
    top = json.loads(run(plateau, "top", "--json", "-n", "0", "--metric", metric, path).stdout)
    assert (theirs["total"], set(theirs["units"])) == (top["total"], {unit})
    for place, column in enumerate(["self", "total"]):
        ours = Counter()
        for row in top["rows"]:
            ours[row["name"]] += row[column]
        assert +Counter({name.removesuffix("_[k]"): costs[place] for name, costs in theirs["costs"].items()}) == +ours


def test_negative_values_are_not_written(plateau):
    text = json.dumps(speedscope("a", sampled([[0]], [-1])))
    assert "negative values" in run(plateau, "convert", "--to", "speedscope", "-", input=text, status=1).stderr
