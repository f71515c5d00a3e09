"""perf.data: real recordings against perf's own reading of them, and made-up files for what this machine can't make."""

import gzip
import os
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, Profile, line_of, need, run

IP, TID, TIME, ADDR, READ, CHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES, REGS, STACK = (1 << n for n in range(14))
IDENTIFIER = 1 << 16
USUAL = IP | TID | TIME | PERIOD
IN_KERNEL, IN_USER = 1, 2
KERNEL_PART, USER_PART = 2**64 - 128, 2**64 - 512
ROUND = 68


@pytest.fixture
def record(plateau, perf_refusal, folder, monkeypatch):
    """Runs perf, with a build-id cache of its own."""
    if perf_refusal:
        pytest.skip(perf_refusal)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)

    def record_command(options, *command, cached=False):
        cache = [] if cached else ["--no-buildid-cache"]
        start = [need("perf"), "record", "-q", "--no-bpf-event", "-F", "2000", *cache, *options.split()]
        if "-o -" in options:
            Path("perf.data").write_bytes(run(*start, "--", *command, text=False).stdout)
        else:
            run(*start, "-o", "perf.data", "--", *command)
        return Profile(plateau, folder / "perf.data")

    return record_command


def warnings(profile, **options):
    return run(profile.plateau, "top", profile.path, **options).stderr.splitlines()


def totals(profile, metric, *options):
    return {row["name"]: row["self"] for row in profile.top("--metric", metric, *options)["rows"] if row["self"]}


def chains_by_perf():
    """Each sample's names, root first."""
    text = run("perf", "script", "--no-inline", "-F", "ip,sym").stdout
    return [
        [line.split(None, 1)[1] for line in sample.splitlines() if line][::-1] for sample in text.split("\n\n")[:-1]
    ]


@pytest.mark.parametrize("options", ["--call-graph dwarf", "--call-graph dwarf -z", "-g", "-g -z -o -"])
def test_stacks_are_those_that_perf_finds(record, build_once, options):
    flags = [] if "dwarf" in options else ["-O0"]
    profile = record(
        f"-e cpu-clock:u {options}", "sh", "-c", f"exec {build_once('threads.c', *flags)} 3 0.05 >/dev/null"
    )
    chains = chains_by_perf()
    assert profile.samples == len(chains) > 100
    assert profile.info["complete"]
    stacks, threads = profile.stacks(), totals(profile, "samples", "--by", "thread")
    for name in "worker_0", "worker_1", "worker_2":
        ours = sum(count for stack, count in stacks.items() if name in stack[1:])
        theirs = sum(name in chain[1:] for chain in chains)
        assert theirs > 10
        assert ours == pytest.approx(theirs, abs=2)
        assert name in str(threads)
    if "dwarf" in options:
        assert profile.info["truncated"] < 0.05 * profile.samples


def test_lines_inlining_and_children(record, build_once):
    program = build_once("hot_main.c", "hot.c", "-no-pie")
    profile = record("-e cpu-clock:u --call-graph dwarf", "sh", "-c", f"{program} 0.1; true")
    assert profile.count("main", "hot", "inner") > 0.8 * profile.samples
    assert profile.hottest_line("inner") == ("hot.c", line_of("hot.c", "spin"))
    assert profile.hottest_line("main", "total") == ("hot_main.c", line_of("hot_main.c", "call"))


def test_a_jits_code_is_named_from_its_perf_map(plateau, record, build_once):
    profile = record("-g", "sh", "-c", f"exec {build_once('jit.c')} map . >told")
    perf_map = Path(f"/tmp/perf-{Path('told').read_text().split()[0]}.map")
    try:
        assert {row["name"] for row in profile.top()["rows"][:2]} == {"first", "second (its own name)"}
        os.utime(perf_map, (0, perf_map.stat().st_mtime + 3600))
        assert "first" not in run(plateau, "top", profile.path).stdout
    finally:
        perf_map.unlink()


def test_a_stack_beyond_its_copy_is_marked(record, build_once):
    profile = record("-e cpu-clock:u --call-graph dwarf,1024", build_once("deep.c"), 500, 0.1)
    assert profile.info["truncated_by"]["no_memory"] > 0.8 * profile.samples


def test_libraries_that_take_turns_at_one_address(record, build_once):
    first, second = (build_once("hot.c", "-shared", "-fPIC", f"-DHOT={name}") for name in ("first", "second"))
    profile = record("-e cpu-clock:u --call-graph dwarf", build_once("swap.c"), 0.06, first, "first", second, "second")
    assert min(profile.count("main", "first"), profile.count("main", "second")) > 0.3 * profile.samples


@pytest.mark.parametrize("events", ["task-clock,page-faults", "{task-clock,page-faults}:S"])
def test_each_event_is_a_metric_weighted_by_period(record, build_once, events):
    profile = record(f"-e {events} -d --sample-cpu -k mono", build_once("hot_main.c", "hot.c"), 0.05)
    periods, counts = Counter(), Counter()
    for period, event in re.findall(r"(\d+) +(\S+): ", run("perf", "script", "-F", "period,event").stdout):
        periods[event] += int(period)
        counts[event] += 1
    clock, faults, samples = profile.info["metrics"]
    assert (clock.split(":")[0], faults.split(":")[0], samples) == ("task-clock", "page-faults", "samples")
    assert (profile.top()["metric"], profile.top()["unit"]) == (clock, "nanoseconds")
    assert [profile.top("--metric", name)["total"] for name in (clock, faults)] == [periods[clock], periods[faults]]
    assert profile.samples == counts[clock]


@pytest.mark.parametrize("source", ["cache", "exe", "debug file"])
def test_only_the_build_that_ran_gives_names(record, build_once, source):
    original = build_once("hot_main.c", "hot.c", "-no-pie", "-Wl,--build-id")
    shutil.copy(original, "program")
    profile = record("-e cpu-clock:u --call-graph dwarf", "./program", 0.06, cached=source == "cache")
    os.unlink("program")
    shutil.copy(build_once("hot_main.c", "hot.c", "-no-pie", "-DHOT=impostor"), "program")
    if source != "cache":
        (warning,) = warnings(profile)
        assert "program (another build is here)" in warning
        assert re.fullmatch(r"program\+0x[0-9a-f]+", profile.top()["rows"][0]["name"])
    if source == "exe":
        assert not run(
            profile.plateau, "convert", "--exe", original, "--to", "plateau", "-o", "named", profile.path
        ).stderr
        profile = Profile(profile.plateau, "named")
    if source == "debug file":
        (build_id,) = re.findall(r"(\w+) +\S*/program", run("perf", "buildid-list").stdout)
        entry = Path(".debug/.build-id", build_id[:2], build_id[2:])
        entry.mkdir(parents=True)
        run(need("objcopy"), "--only-keep-debug", original, entry / "debug")
    assert not warnings(profile)
    assert profile.count(*(["main"] if source != "debug file" else []), "hot", "inner") > 0.8 * profile.samples


def test_without_a_build_id_a_newer_file_is_not_used(record, build_once):
    shutil.copy(build_once("hot_main.c", "hot.c"), "program")
    profile = record("-e cpu-clock:u --no-buildid", "./program", 0.03)
    assert profile.count("hot")
    os.utime("program", (0, profile.path.stat().st_mtime + 2))
    assert not profile.count("hot")
    assert "not the file that ran" in warnings(profile)[0]


def test_kernel_names_need_the_same_boot(record):
    profile = record("-e cpu-clock", "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=200000")
    text = run("perf", "script", "-F", "ip,sym,dso").stdout
    theirs = Counter(re.findall(r"ffff\w+ (\w+)\S* \(\[kernel", text))
    if not theirs:
        pytest.skip("the kernel is hidden from this user")
    ours = totals(profile, "samples")
    assert (
        sum(min(count, ours.get(name, 0)) for name, count in theirs.items()) > 0.8 * theirs.total()
    )  # Some have aliases.
    assert not warnings(profile)

    data = bytearray(profile.path.read_bytes())
    at = data.index(b"[kernel.kallsyms]_") - 8
    struct.pack_into("<Q", data, at, struct.unpack_from("<Q", data, at)[0] + (2 << 20))
    profile.path.write_bytes(data)
    assert not theirs.keys() & totals(profile, "samples").keys()
    assert "the kernel (it was restarted since" in warnings(profile)[0]


def test_packed_piped_and_cut_files(plateau, record, build_once):
    profile = record("-e cpu-clock:u --call-graph dwarf,32768", build_once("hot_main.c", "hot.c"), 0.15)
    data = profile.path.read_bytes()
    expected = run(plateau, "convert", "--to", "folded", profile.path).stdout
    Path("packed").write_bytes(gzip.compress(data, 1))
    assert run(plateau, "convert", "--to", "folded", "packed").stdout == expected
    assert run(plateau, "convert", "--to", "folded", "-", input=data, text=False).stdout.decode() == expected

    unfinished = data[:48] + bytes(8) + data[56 : len(data) // 2]  # As when perf is killed.
    for cut in data[: len(data) // 2], unfinished:
        Path("cut").write_bytes(cut)
        part = Profile(plateau, "cut")
        assert "ends early" in warnings(part)[0]
        assert 0.3 * profile.samples < part.count("main", "hot") < 0.6 * profile.samples


class Writer:
    """Makes the pipe form. Every event has the same fields, and event N has the id N + 1."""

    def __init__(self, fields=USUAL, configs=(0,), order="<", branch_type=0):
        self.order, self.fields = order, fields
        self.data = self.pack("2Q", int.from_bytes(b"PERFILE2", "little"), 16)
        stamps_all = bytes([0, 0, 4 if order == "<" else 32, 0, 0, 0, 0, 0])
        for index, config in enumerate(configs):
            attr = self.pack("2I4Q", 0, 96, config, 7, fields, 0) + stamps_all + bytes(24)
            self.add(64, attr + self.pack("4Q", branch_type, 0b110000000, 0, index + 1))

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def add(self, kind, body=b"", misc=0):
        self.data += self.pack("I2H", kind, misc, 8 + len(body)) + body

    def stamped(self, kind, body, time, misc=0):
        others = (self.fields & (ID | STREAM_ID | CPU | IDENTIFIER)).bit_count()
        self.add(kind, body + bytes(-len(body) % 8) + self.pack("2IQ", 0, 0, time) + bytes(8 * others), misc)

    def map(self, time, path, pid=5):
        self.stamped(1, self.pack("2I3Q", pid, pid, 0x10000, 0x1000, 0x2000) + path + b"\0", time, IN_USER)

    def sample(self, time, period=1, pid=5, event=0, rest=b"", mode=IN_USER):
        fields = {
            IDENTIFIER: self.pack("Q", event + 1),
            IP: self.pack("Q", 0x10010),
            TID: self.pack("2I", pid, pid + 1),
            TIME: self.pack("Q", time),
            ADDR: bytes(8),
            ID: self.pack("Q", event + 1),
            STREAM_ID: bytes(8),
            CPU: bytes(8),
            PERIOD: self.pack("Q", period),
        }
        self.add(9, b"".join(field for bit, field in fields.items() if self.fields & bit) + rest, mode)

    def profile(self, plateau):
        Path("made").write_bytes(self.data)
        return Profile(plateau, "made")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("ids", [IDENTIFIER, ID | ADDR | STREAM_ID | CPU])
def test_records_count_in_the_order_of_their_times(plateau, order, ids):
    out = Writer(USUAL | ids, configs=(0, 3), order=order)
    out.map(10, b"/gone/old")
    out.sample(40, period=900)
    out.sample(50, period=50, pid=8)
    out.add(ROUND)
    out.sample(20, period=50)  # Another CPU's ring, read later.
    out.stamped(7, out.pack("4IQ", 8, 5, 8, 5, 25), 25)
    out.map(30, b"/gone/new")
    out.sample(60, period=3, event=1)
    out.add(ROUND)
    profile = out.profile(plateau)
    assert profile.info["metrics"] == ["cycles", "cache-misses", "samples"]
    assert totals(profile, "cycles") == {"new+0x2010": 900, "old+0x2010": 100}
    assert totals(profile, "cache-misses") == {"new+0x2010": 3}
    assert (profile.samples, profile.info["processes"], profile.info["duration_ns"]) == (3, 2, 40)


@pytest.mark.parametrize("order", "<>")
def test_chains_raw_data_and_the_cpus_record_of_calls(plateau, order):
    out = Writer(IP | TID | TIME | CHAIN | RAW | BRANCHES, order=order, branch_type=1 << 11)
    out.map(1, b"/gone/a")
    raw = out.pack("I", 12) + b"twelve bytes"

    def add(chain, calls=(), mode=IN_USER):
        branches = b"".join(out.pack("3Q", call, 0, 0) for call in calls)
        chain = out.pack(f"{len(chain) + 1}Q", len(chain), *chain)
        out.sample(2, rest=chain + raw + out.pack("Q", len(calls)) + branches, mode=mode)

    add([KERNEL_PART, 0xF000, 0xF101, USER_PART, 0x10010, 0x10021], mode=IN_KERNEL)
    add([USER_PART, 0x10010, 0x10031, 0xBAD])
    add([], calls=[0x10040, 0x10050])
    profile = out.profile(plateau)
    assert set(run(plateau, "convert", "--to", "folded", "--metric", "cycles", profile.path).stdout.splitlines()) == {
        "a+0x2020;a+0x2010;[kernel]+0xf100_[k];[kernel]+0xf000_[k] 7",
        "[truncated];a+0x2030;a+0x2010 7",
        "a+0x2050;a+0x2040;a+0x2010 7",
    }
    (warning,) = warnings(profile)
    assert "the kernel (" in warning
    assert "/gone/a (not found)" in warning


def test_the_first_event_with_samples_is_counted_and_shown(plateau):
    out = Writer(USUAL | ID, configs=(0, 1, 3))
    for time, event in enumerate([2, 2, 1, 2], 1):
        out.sample(time, period=5, event=event)
    profile = out.profile(plateau)
    assert (profile.samples, profile.top()["metric"], profile.top()["total"]) == (1, "instructions", 5)


def test_another_cpus_stack_copies_are_not_unwound(plateau):
    out = Writer(USUAL | REGS | STACK)
    out.add(80, out.pack("QI", 6, 12) + b"aarch64".ljust(12, b"\0"))
    out.map(1, os.fsencode(plateau))
    out.sample(2, rest=out.pack("6Q", 2, 0x7000, 0x10010, 8, 0x10020, 8))
    profile = out.profile(plateau)
    assert profile.stacks() == {("[truncated]", "plateau+0x2010"): 1}
    assert profile.info["truncated_by"]["foreign"] == 1


def test_the_recorded_ids_are_not_todays_processes(plateau):
    out = Writer()
    out.sample(1, pid=os.getpid())
    profile = out.profile(plateau)
    assert profile.stacks() == {("[unknown]",): 1}
    assert Path("/proc/self/comm").read_text().strip() not in str(totals(profile, "samples", "--by", "process"))


def test_losses_and_damage_are_told(plateau):
    out = Writer()
    out.sample(1)
    out.stamped(2, out.pack("2Q", 1, 30), 2)
    out.stamped(13, out.pack("Q", 4), 3)
    out.stamped(13, out.pack("Q", 30), 0)  # perf's own sum of the first.
    out.add(9, bytes(8))
    profile = out.profile(plateau)
    assert (profile.samples, profile.info["lost"]) == (1, 34)
    assert "skipped 1 damaged sample" in warnings(profile)[0]
    Path("made").write_bytes(out.data + b"the program's output\n")
    assert f"offset {len(out.data)}: this is no record" in run(plateau, "top", "made", status=1).stderr


@pytest.mark.parametrize(("name", "samples"), [("stack-copies", 3), ("packed-pipe", 2)])
def test_stored_recordings_load(plateau, name, samples):
    assert Profile(plateau, ROOT / "tests" / "data" / f"{name}.perf.data").samples == samples
