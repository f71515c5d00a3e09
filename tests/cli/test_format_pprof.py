"""pprof's formats: against `go tool pprof`, with files from Go, gperftools and protoc."""

import gzip
import json
import os
import random
import re
import struct
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, TARGETS, Profile, need, pprof_program, run

DATA = ROOT / "tests" / "data"
PROTOC = ["-I", Path(__file__).parent, "pprof.proto"]
UNITS = {"nanoseconds": "ns", "bytes": "B", "count": "minimum"}


def pprof(*words):
    return run(pprof_program(), "-symbolize=none", *words).stdout


def top(plateau, path, *options):
    return json.loads(run(plateau, "top", "--json", "-n", "0", *options, path).stdout)


def costs(table):
    """Self and total by name, as pprof has them."""
    own, total = Counter(), Counter()
    for row in table["rows"]:
        own[row["name"]] += row["self"]
        total[row["name"]] += row["total"]
    return {name: (own[name], total[name]) for name in total if own[name] or total[name]}


def pprof_costs(path, table, *options):
    unit = UNITS[table["unit"]]
    text = pprof("-top", "-nodefraction=0", f"-sample_index={table['metric']}", f"-unit={unit}", *options, path)
    rows = re.findall(r"^ *(-?\d+)\w* +\S+% +\S+% +(-?\d+)\w* +\S+% +(.*?)(?: \((?:partial-)?inline\))?$", text, re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}


def assert_agrees(plateau, path, *others):
    """In every metric, we and pprof find the same in all these files."""
    for metric in Profile(plateau, path).info["metrics"]:
        table = top(plateau, path, "--metric", metric)
        assert costs(table) == pprof_costs(path, table)
        for other in others:
            assert costs(table) == costs(top(plateau, other, "--metric", metric)) == pprof_costs(other, table)


def assert_totals_agree(plateau, path):
    lines = pprof("-raw", path).split("Samples:\n")[1].splitlines()
    names = [kind.split("/")[0] for kind in lines[0].split()]
    rows = [line.split(":")[0].split() for line in lines if re.fullmatch(r"( +-?\d+)+:[ \d]*", line)]
    totals = {name: sum(int(row[i]) for row in rows) for i, name in enumerate(names)}
    assert any(totals.values())
    assert {name: top(plateau, path, "--metric", name)["total"] for name in names} == totals


def folded(plateau, path, *options):
    text = run(plateau, "convert", "--to", "folded", *options, path).stdout
    return {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in text.splitlines()}


def convert(plateau, path, *options):
    run(plateau, "convert", "--to", "pprof", "-o", "written", *options, path)
    return "written"


def saved(data, name="input"):
    Path(name).write_bytes(data)
    return name


def encoded(text):
    """A message from protoc. Each 'quoted' word becomes its index in the string table."""
    strings = {"": 0}
    text = re.sub(r"'(.*?)'", lambda match: str(strings.setdefault(match[1], len(strings))), text)
    text += "".join(f" string: {json.dumps(string)}" for string in strings)
    return run(need("protoc"), "--encode=Profile", *PROTOC, input=text.encode(), text=False).stdout


def plain_locations(*names):
    return "".join(
        f"function {{id: {i} name: '{name}'}} location {{id: {i} line {{function: {i}}}}}"
        for i, name in enumerate(names, 1)
    )


COUNTS = "type {name: 'samples' unit: 'count'} "


@pytest.fixture(scope="module")
def go_files(workshop):
    folder = workshop.folder / "go-profiles"
    folder.mkdir()
    run(need("go"), "build", "-o", folder / "program", TARGETS / "profiles.go")
    run(folder / "program", cwd=folder)
    return folder


@pytest.mark.parametrize(
    "name, default", [("cpu", "cpu"), ("heap", "inuse_space"), ("allocs", "alloc_space"), ("block", "delay")]
)
def test_profiles_from_go(plateau, go_files, name, default):
    table = top(plateau, go_files / name)
    assert table["metric"] == default and table["total"] > 0
    assert (table["rows"][0]["self_ci"] is None) == (name != "cpu")
    assert_agrees(plateau, go_files / name, convert(plateau, go_files / name))


@pytest.mark.parametrize(
    "name, ours, theirs", [("cpu", "tenant=north", "tenant=north"), ("heap", "bytes=4096", "bytes=4096B")]
)
def test_labels(plateau, go_files, name, ours, theirs):
    table = top(plateau, go_files / name, "--label", ours)
    assert 0 < table["total"] < top(plateau, go_files / name)["total"]
    for path in go_files / name, convert(plateau, go_files / name):
        assert costs(table) == pprof_costs(path, table, f"-tagfocus={theirs}")


@pytest.mark.parametrize("name", ["heap.txt", "block.txt"])
def test_text_from_go_is_unsampled_as_pprof_does_it(plateau, go_files, name):
    assert_totals_agree(plateau, go_files / name)


def test_a_recording_keeps_its_threads_lines_and_command(plateau, ptrace_recorder, build_once):
    recorded = ptrace_recorder.record(build_once("profiled.c"))
    written = Profile(plateau, convert(plateau, recorded.path))
    assert Path(written.path).read_bytes().startswith(b"\x1f\x8b")
    assert pprof_costs(written.path, written.top())["spin"] == costs(recorded.top())["spin"]
    assert written.stacks() == recorded.stacks()
    for key in "samples", "truncated", "duration_ns", "command", "rate_hz":
        assert written.info[key] == recorded.info[key]
    for by in "function", "line", "module", "thread":
        assert costs(written.top("--by", by)) == costs(recorded.top("--by", by))


def test_truncated_kernel_and_odd_names_survive(plateau):
    text = b"[truncated];f<[u8]>(int) 3\nmain;read;vfs_read_[k] 2\nmain;caf\xe9 1\n"
    written = convert(plateau, saved(text))
    assert folded(plateau, written) == {"[truncated];f<[u8]>(int)": 3, "main;read;vfs_read_[k]": 2, "main;caf\ufffd": 1}
    assert Profile(plateau, written).info["truncated"] == 3
    assert re.search(r"^ +3 .* f<\[u8\]>\(int\)$", run(pprof_program(), "-top", written).stdout, re.M)


def test_fractions_are_rounded_to_the_right_total(plateau):
    assert top(plateau, convert(plateau, saved(b"".join(b"f%d 0.4\n" % i for i in range(10)))))["total"] == 4


def test_the_wire_format_against_protoc(plateau):
    """Numbers of every length and sign, in a stack whose length takes three bytes."""
    values = [sign * (1 << bits) - less for bits in range(1, 60, 3) for sign in (1, -1) for less in (0, 1)]
    samples = "".join(f"sample {{at: {[1] * (i + 1)} value: {value} future: 7}}" for i, value in enumerate(values))
    samples += f"sample {{at: {[1] * 20000} value: 5}}"
    written = Path(convert(plateau, saved(encoded(COUNTS + samples + plain_locations("f") + " future: 1"))))
    text = run("protoc", "--decode=Profile", *PROTOC, input=gzip.decompress(written.read_bytes()), text=False).stdout
    found = [
        (part.count(b" at: 1\n"), int(re.search(rb"value: (.*)", part)[1])) for part in text.split(b"sample {")[1:]
    ]
    assert sorted(found) == [*enumerate(values, 1), (20000, 5)]


@pytest.mark.parametrize("seed", range(3))
def test_random_profiles_with_frames_to_drop(plateau, seed):
    """With sparse ids, inlining and negative values."""
    chance = random.Random(seed)
    names = ["main", "work", "malloc(int)", "malloc_usable", "(anonymous namespace)::pool(int)", "f", "g", "my_malloc"]
    ids = chance.sample(range(1, 1 << 62), 30)
    text = "type {name: 'objects' unit: 'count'} type {name: 'space' unit: 'bytes'} "
    text += "drop: 'malloc.*|.*::pool' keep: 'malloc_usable' "
    text += "".join(f"function {{id: {ids[i]} name: '{name}'}}" for i, name in enumerate(names))
    for location in ids:
        lines = "".join(f"line {{function: {ids[chance.randrange(8)]} line: 3}}" for _ in range(chance.randint(1, 3)))
        text += f"location {{id: {location} address: {location} {lines}}}"
    for _ in range(200):
        stack = chance.choices(ids, k=chance.randint(1, 6))
        text += f"sample {{at: {stack} value: [{chance.randint(1, 9)}, {chance.randint(-50, 999)}]}}"
    assert_agrees(plateau, saved(encoded(text)), convert(plateau, "input"))


def test_symbols_are_demangled_as_by_pprof(plateau):
    symbols = {
        "_ZN8geometry4Grid5relaxEd": "geometry::Grid::relax",
        "__ZN3mac4onlyEv": "mac::only",
        "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
        "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
        "_Zebra.cold": "_Zebra.cold",
    }
    text = COUNTS + "".join(f"sample {{at: {i} value: {i}}}" for i in range(1, len(symbols) + 1))
    text += re.sub(r"name: ('.*?')", r"\g<0> system_name: \1", plain_locations(*symbols))
    table = top(plateau, saved(encoded(text)))
    assert costs(table) == {name: (i, i) for i, name in enumerate(symbols.values(), 1)}
    theirs = run(pprof_program(), "-top", "-symbolize=local", "input").stdout
    assert " geometry::Grid::relax\n" in theirs and " core::fmt::write" in theirs


@pytest.mark.parametrize("packer", ["gzip", "zstd", "xz"])
def test_compressed_once_more(plateau, packer):
    once = gzip.compress(encoded(COUNTS + plain_locations("a") + "sample {at: 1 value: 3}"))
    twice = run(need(packer), "-c", input=once, text=False).stdout
    assert folded(plateau, saved(twice)) == {"a": 3}


@pytest.mark.parametrize("pattern", ["(", "(a+)+[bc]"])
def test_an_unusable_pattern_drops_nothing(plateau, pattern):
    text = f"{COUNTS} drop: '{pattern}' sample {{at: [2, 1] value: 1}}" + plain_locations("main", "a" * 50)
    done = run(plateau, "convert", "--to", "folded", saved(encoded(text)))
    assert done.stdout == f"main;{'a' * 50} 1\n" and "keeping every frame" in done.stderr


def test_mappings_units_and_threads(plateau):
    text = """
        type {name: 'sample' unit: 'count'} type {name: 'wall' unit: 'microseconds'}
        period_type {name: 'wall' unit: 'microseconds'} period: 2000 duration: 5000
        mapping {id: 7 start: 0x7f0000001000 limit: 0x7f0000009000 offset: 0x1000 file: '/none/libx.so'
                 build_id: 'ab12'}
        mapping {id: 8 start: 0xffffffff81000000 limit: 0xffffffff82000000 file: '[kernel.kallsyms]'}
        function {id: 1 system_name: 'schedule'}
        location {id: 1 address: 0x1234} location {id: 2 mapping: 7 address: 0x7f0000002345}
        location {id: 3 mapping: 8 line {function: 1 line: -1}}
        sample {at: [3, 2, 1] value: [2, 4000] label {key: 'thread name' text: 'db pool'}
                label {key: 'size' number: 64 unit: 'bytes'}}
        sample {at: 1 value: [1, 2000]}
    """
    for path in saved(encoded(text)), convert(plateau, "input"):
        assert folded(plateau, path) == {"0x1234;libx.so+0x2345;schedule_[k]": 2, "0x1234": 1}
        info = Profile(plateau, path).info
        assert (info["samples"], info["rate_hz"], info["duration_ns"]) == (3, 500, 5000)
        table = top(plateau, path, "--metric", "wall", "--thread", "db pool", "--label", "size=64 bytes")
        assert (table["unit"], sum(row["self"] for row in table["rows"])) == ("nanoseconds", 4000000)
    assert "/none/libx.so ab12" in pprof("-raw", "written")


def test_parts_in_any_order_and_files_that_merge(plateau):
    """The sample types come after more samples than detection looks at."""
    whole = encoded(COUNTS + plain_locations("main", "f"))
    samples = b"\x12\x07\x0a\x02\x02\x01\x12\x01\x03" * 20000
    assert folded(plateau, saved(samples + whole), saved(gzip.compress(whole + samples), "other")) == {"main;f": 120000}


def test_a_very_deep_stack(plateau):
    written = convert(plateau, saved(b"a;b;" * 100000 + b"leaf 7\n"))
    assert costs(top(plateau, written)) == {"a": (0, 7), "b": (0, 7), "leaf": (7, 7)}


def test_a_cut_file_keeps_its_whole_samples(plateau):
    data = encoded(COUNTS + plain_locations("main")) + b"\x12\x04\x08\x01\x10\x05" * 3
    done = run(plateau, "convert", "--to", "folded", saved(data[:-2]))
    assert done.stdout == "main 10\n" and "ends early" in done.stderr
    nameless = encoded(COUNTS + "sample {at: 1 value: 5} location {id: 1 address: 16 line {function: 1}}")
    done = run(plateau, "convert", "--to", "folded", saved(nameless[: nameless.index(b"samples") + 2]))
    assert done.stdout == "0x10 5\n" and "ends early" in done.stderr


@pytest.mark.parametrize(
    "text, tail, message",
    [
        ("sample {at: 9 value: 1}", b"", "location 9 is used but isn't in the file"),
        ("function {id: 1 name: 77}", b"", "string 77 is used but isn't in the file"),
        ("sample {value: [1, 2]}", b"", "one value for each sample type"),
        ("location {id: 1} location {id: 1}", b"", "offset 10: two locations have one id"),
        (f"sample {{value: {2**62}}}" * 2, b"", "more than 2^63"),
        ("", b"\x12\x02\x0a\x7f", "a sample is damaged"),
        ("", b"\x12\xff\xff\xff\xff\x7f", "longer than 64 MiB"),
        ("", bytes(30), "a field is damaged"),
    ],
)
def test_damage_is_named(plateau, text, tail, message):
    assert message in run(plateau, "top", saved(encoded(COUNTS + text) + tail), status=1).stderr


def test_gperftools_cpu_and_heap(plateau, build_once):
    run(build_once("profiled.c", "-Wl,--no-as-needed", "-lprofiler"), env=os.environ | {"CPUPROFILE": "cpu"})
    assert_totals_agree(plateau, "cpu")
    assert Path(top(plateau, "cpu", "--by", "module")["rows"][0]["name"]).name == "profiled"
    run(build_once("profiled.c", "-Wl,--no-as-needed", "-ltcmalloc"), env=os.environ | {"HEAPPROFILE": "run"})
    assert_totals_agree(plateau, "run.0001.heap")
    for metric, total in ("inuse_space", 100000), ("alloc_objects", 300):
        assert sum(folded(plateau, "run.0001.heap", "--label", "bytes=1000", "--metric", metric).values()) == total


MAPS = (
    b"build=/none/my server\n"
    b"00400000-00500000 r-xp 00000000 08:01 12 $build\n"
    b"00500000-00600000 rw-p 00100000 08:01 12 $build\n"
    b"70001000-70002000 r-xp 00001000 08:01 13 /none/libpthread-2.15.so\n"
)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("word", "IQ")
def test_gperftools_cpu_from_any_machine(plateau, order, word):
    """All stacks have a signal handler's frame, which goes, and then the same caller, which stays."""
    words = [0, 3, 0, 4000, 0, 5, 4, 0x400010, 0x70001100, 0x400010, 0x400101, 2, 3, 0x500020, 0x70001100, 0x400101]
    data = struct.pack(f"{order}{len(words) + 3}{word}", *words, 0, 1, 0)
    stacks = {"my server+0x100;my server+0x10": 5, "my server+0x100;0x500020": 2}
    assert folded(plateau, saved(data + MAPS)) == stacks
    assert top(plateau, "input")["total"] == 7 * 4000000
    done = run(plateau, "top", "--json", saved(data[: -4 * struct.calcsize(word)]))
    assert json.loads(done.stdout)["total"] == 5 * 4000000 and "ends early" in done.stderr


def test_a_sampled_heap_profile_is_not_called_exact(plateau):
    headline = run(plateau, "top", ROOT / "tests" / "data" / "gperftools.heap").stdout.splitlines()[0]
    assert "estimated" in headline and "exactly" not in headline


@pytest.mark.parametrize("name", ["gperftools.heap", "gperftools.contention"])
def test_gperftools_text_as_people_have_it(plateau, name):
    assert_totals_agree(plateau, DATA / name)
    clean, lines = folded(plateau, DATA / name), (DATA / name).read_text().splitlines()
    assert any(stack.startswith("server+0x1233;") for stack in clean)
    messy = "\r\n".join(["From Tuesday", "", lines[0], "# note", "oops", *lines[1:]]).replace(" @ ", "\t@\t")
    assert folded(plateau, saved(messy.encode("utf-16"))) == clean
    assert re.search("skipped 2 lines.*first is line 1", run(plateau, "info", "input").stderr)

    text = "\n".join(lines)
    done = run(plateau, "convert", "--to", "folded", saved(text[: text.rindex("@ 0x") + 6].encode()))
    assert len(done.stdout.splitlines()) == len(clean) - 1 and "ends early" in done.stderr
