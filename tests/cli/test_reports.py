"""info, top and convert, on stacks whose answers are known."""

import json
import random
from collections import Counter

import pytest
from harness import ROOT, Profile, need, run

DATA = ROOT / "tests" / "data"
STACKS = "main;f;g;f;f 10\nmain;h 90\n"


def top_of(plateau, text, *options):
    done = run(plateau, "top", "--json", "-n", "0", *options, "-", input=text, text=isinstance(text, str))
    return json.loads(done.stdout)


def costs(top):
    return {row["name"]: (row["self"], row["total"]) for row in top["rows"]}


def folded(plateau, text):
    return run(plateau, "convert", "--to", "folded", "-", input=text).stdout


def test_recursion_counts_once(plateau):
    top = top_of(plateau, STACKS)
    assert (top["metric"], top["unit"], top["total"]) == ("samples", "count", 100)
    assert costs(top) == {"h": (90, 90), "f": (10, 10), "main": (0, 100), "g": (0, 10)}
    assert [row["name"] for row in top["rows"]] == ["h", "f", "main", "g"]
    assert top["rows"][1]["self_ci"] == pytest.approx([0.0552, 0.1744], abs=1e-4)  # Wilson's, for 10 of 100.
    assert [row["name"] for row in top_of(plateau, STACKS, "--sort", "total", "-n", "2")["rows"]] == ["main", "h"]


def test_table(plateau):
    assert run(plateau, "top", "-n", "2", "-", input=STACKS).stdout == (
        "100 samples\n"
        "\n"
        "     self  self%         sum%    total total%        function\n"
        "       90  90.0% ±7.4   90.0%       90  90.0% ±7.4   h\n"
        "       10  10.0% ±7.4  100.0%       10  10.0% ±7.4   f\n"
        "\n"
        "2 of 4 rows; -n 0 shows all.\n"
    )


@pytest.mark.parametrize("seed", range(5))
def test_random_stacks_against_plain_counting(plateau, seed):
    chance = random.Random(seed)
    lines = [(tuple(chance.choices("abcdef", k=chance.randint(1, 7))), chance.randint(1, 99)) for _ in range(400)]
    own, total, merged = Counter(), Counter(), Counter()
    for stack, count in lines:
        own[stack[-1]] += count
        total.update(dict.fromkeys(stack, count))
        merged[stack] += count
    text = "".join(f"{';'.join(stack)} {count}\n" for stack, count in lines)
    assert costs(top_of(plateau, text)) == {name: (own[name], total[name]) for name in total}

    run(plateau, "convert", "--to", "plateau", "-o", "native", "-", input=text)
    expected = "".join(f"{';'.join(stack)} {count}\n" for stack, count in sorted(merged.items()))
    assert folded(plateau, text) == run(plateau, "convert", "--to", "folded", "native").stdout == expected


def test_marks_survive_folding(plateau):
    text = "[truncated];inner;leaf 3\nmain;read 1.25\nmain;read;sys_read_[k] 5\n"
    assert folded(plateau, text) == text
    assert json.loads(run(plateau, "info", "--json", "-", input=text).stdout)["truncated"] == 3
    assert costs(top_of(plateau, text, "--by", "module"))["[kernel]"] == (5, 5)


@pytest.mark.parametrize(
    "saved",
    [
        STACKS.replace("\n", "\r\n").encode(),
        STACKS.replace("\n", "\r").encode(),
        STACKS.encode("utf-8-sig"),
        STACKS.encode("utf-16"),
        STACKS.encode("utf-16-be"),
        STACKS.replace(" ", "\t").strip().encode(),
        f"# from run 12\n\n{STACKS}\n\n".encode(),
    ],
    ids=["crlf", "cr", "bom", "utf-16", "utf-16-unmarked", "tabs", "comment"],
)
def test_text_as_people_save_it(plateau, saved):
    assert top_of(plateau, saved) == top_of(plateau, STACKS)


@pytest.mark.parametrize("compressor", ["gzip", "zstd", "xz"])
def test_compressed(plateau, compressor):
    halves = [run(need(compressor), "-c", input=line.encode(), text=False).stdout for line in STACKS.splitlines(True)]
    assert top_of(plateau, b"".join(halves)) == top_of(plateau, STACKS)


def test_unreadable_lines_are_counted(plateau):
    done = run(plateau, "info", "-", input=f"{STACKS}oops\nmain;h\n")
    assert "skipped 2 lines" in done.stderr
    assert "the first is line 3" in done.stderr


def test_a_very_deep_stack(plateau):
    text = ";".join(f"f{depth % 1000}" for depth in range(200_000)) + " 1\n"
    assert folded(plateau, text) == text
    assert costs(top_of(plateau, text))["f999"] == (1, 1)


def test_names_stay_text(plateau):
    hostile = b'main;\x1b[2J"a\\\x00\xff</script> 1\n'
    assert '\x1b[2J"a\\\x00\ufffd</script>' in costs(top_of(plateau, hostile))
    for command in ["top"], ["convert", "--to", "folded"]:
        assert (
            '\\x1b[2J"a\\\\x00\ufffd</script>' in run(plateau, *command, "-", input=hostile, text=False).stdout.decode()
        )


def test_a_semicolon_in_a_name_adds_no_frame(ptrace_recorder, build_once):
    run("objcopy", "--redefine-sym", "hot=hash<[u32; 8]>", build_once("hot_main.c", "hot.c", "-g0"), "app")
    profile = ptrace_recorder.record("./app", 0.1)
    assert profile.count("main", "hash<[u32: 8]>") > 0
    assert "hash<[u32; 8]>" in profile.shares()


def test_files_merge(plateau):
    sample = DATA / "version-1.plateau"
    run(plateau, "convert", "--to", "plateau", "-o", "twice", sample, sample)
    once, twice = Profile(plateau, sample), Profile(plateau, "twice")
    assert costs(twice.top()) == {name: (2 * own, 2 * total) for name, (own, total) in costs(once.top()).items()}
    mixed = json.loads(run(plateau, "top", "--json", sample, DATA / "version-1.folded").stdout)
    assert (mixed["metric"], mixed["total"]) == ("samples", 2 * once.samples)


def test_version_1_still_opens_whole(plateau):
    profile = Profile(plateau, DATA / "version-1.plateau")
    assert run(plateau, "convert", "--to", "folded", profile.path).stdout == (DATA / "version-1.folded").read_text()
    assert json.loads((DATA / "version-1.json").read_text()).items() <= profile.info.items()


def test_unknown_metric(plateau):
    assert "it has: samples, cpu" in run(plateau, "top", "--metric", "x", DATA / "version-1.plateau", status=1).stderr
