"""Every reader under a memory cap: bombs, absurd counts and deep nesting, and long files of few stacks."""

import gzip
import json
import lzma
import os
import struct
from pathlib import Path

import pytest
from harness import ROOT, SANITIZED, need, run
from json_formats import cpuprofile, gecko, sampled, speedscope

DATA = ROOT / "tests" / "data"
BOMB = "as a decompression bomb would"
DEEP = "more than 1048576 frames deep"


def capped(plateau, mebibytes, *arguments, **options):
    """On two cores at most, since each thread has a stack. Running out of memory, or of CPU time, is a crash.
    ASan needs terabytes of address space, and takes long to fill memory. So it gets no cap, and only quick cases."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    limits = ["--cpu=30", *([] if SANITIZED else [f"--data={mebibytes << 20}"])]
    return run("taskset", "-c", cores, need("prlimit"), *limits, plateau, *arguments, **options)


def repeated(head, piece, mebibytes):
    """gzip's members may follow one another, so a bomb takes no time to make."""
    return gzip.compress(head) + gzip.compress(piece * ((1 << 20) // len(piece))) * mebibytes


def start_of(name, size=None):
    data = (DATA / name).read_bytes()
    return (lzma.decompress(data) if name.endswith(".xz") else data)[:size]


def jfr(size):
    header = start_of("jdk-25-cpu-time.jfr.xz", 68)
    return header[:8] + struct.pack(">Q", size) + header[16:]


def perf_record(kind, body):
    return struct.pack("<IHH", kind, 2, 8 + len(body)) + body


PPROF = b"\x0a\x04\x08\x01\x10\x02"
GPERFTOOLS = struct.pack("<5Q", 0, 3, 0, 1000, 0)
HEAP = b"heap profile: 1: 1 [1: 1] @ heapprofile\n"
PSTATS = b"{)\x03z\x01fi\1\0\0\0z\x01g)\x05" + b"i\1\0\0\0" * 4 + b"{"
CALLGRIND = b"events: Ir\nfn=a\n"
GPROF = b"index % time    self  children    called     name\n"
SCRIPT = b"a 1 1.0: 1 cycles:\n"
PERF_PIPE = b"PERFILE2" + struct.pack("<Q", 16) + perf_record(64, struct.pack("<IIQQQ32x", 1, 64, 0, 1, 3))
PERF_FILE = b"PERFILE2" + struct.pack("<12Q", 104, 80, 104, 1 << 60, 104, 1 << 60, *[0] * 6)
GMON = b"gmon\1" + bytes(15)
SHARED = b'{"shared":{"frames":[{"name":"f"}]},"profiles":['

# The start of a file, what follows it for a gigabyte, and why it is refused.
BOMBS = {
    "native": (start_of("version-1.plateau", 16), b"\0", "damaged"),
    "folded stack": (b"a 1\n", b"a;", BOMB),
    "perf script chain": (SCRIPT, b"\t1 f (m)\n", DEEP),
    "callgrind places": (b"events: A B C D E F G H I J K L M N O P\nfn=a\n", b"+1 1\n", BOMB),
    "gprof calls": (GPROF, b"1 f [1]\n", BOMB),
    "pstats functions": (PSTATS + b"0", PSTATS[1:] + b"0", BOMB),
    "pprof strings": (PPROF, b"\x32\x00", "more than 16777216 strings"),
    "gperftools stack": (HEAP + b"1: 1 [1: 1] @", b" 0x1", BOMB),
    "jfr chunk": (jfr(1 << 31), b"\0", BOMB),
    "perf events": (PERF_PIPE, PERF_PIPE[16:], "more than 65536 events"),
    "perf copy": (PERF_FILE, b"\0", "MiB of disk"),
    "gmon": (GMON, b"\0", "impossible range or rate"),
    "cpuprofile nodes": (b'{"nodes":[', b"{},", BOMB),
    "heapprofile nesting": (b'{"head":', b'{"selfSize":1,"children":[', "nested more than"),
    "speedscope stack": (SHARED + b'{"samples":[[', b"0,", DEEP),
    "speedscope events": (SHARED + b'{"events":[', b'{"type":"O","at":0,"frame":0},', DEEP),
    "firefox stacks": (b'{"threads":[{"stackTable":{"prefix":[', b"0,", BOMB),
    "gecko rows": (b'{"threads":[{"stackTable":{"data":[', b"[],", "more than 16777216 rows"),
    "firefox nesting": (b'{"meta":{},', b'"processes":[{', "nested more than 8 deep"),
}

ABSURD = {
    "native chunk": (start_of("version-1.plateau", 16) + b"\xff" * 64, "damaged"),
    "folded count": (b"a 1\nb 99999999999999999999\n", "passes 2^63"),
    "folded depth": (b"a 1\n" + b"a;" * (1 << 20) + b"a 1\n", DEEP),
    "perf script period": (SCRIPT.replace(b"1 cycles", b"%d cycles" % (1 << 63)) + b"\t1 f (m)\n\n", "passes 2^63"),
    "callgrind cost": (CALLGRIND + b"1 99999999999999999999\n", "passes 2^63"),
    "callgrind events": (b"fn=a\nevents:" + b" a" * 999 + b"\n", "more than 256 events"),
    "gprof time": (GPROF + b"[1] 1.0 " + b"9" * 18 + b".0 0.0 f [1]\n-----\n", "2^63"),
    "pstats name": (PSTATS + b")\x03u\xff\xff\xff\x7f", "longer than 1 MiB"),
    "pstats nesting": (PSTATS + b")\x03" * 100_000, "the file is damaged"),
    "pprof field": (PPROF + b"\x12" + b"\xff" * 8 + b"\x01", "longer than 64 MiB"),
    "gperftools depth": (GPERFTOOLS + struct.pack("<2Q", 1, 1 << 60), "the limit is 1048576"),
    "gperftools count": (GPERFTOOLS + struct.pack("<3Q", 1 << 60, 1, 1), "passes 2^63"),
    "jfr chunk": (jfr(1 << 60), "the limit is 4 GiB"),
    "jfr strings": (jfr(79) + b"\x0b\0\0\0\0\xff\xff\xff\xff\x0f\1", "damaged"),
    "perf events": (PERF_FILE, "cut or damaged"),
    "gmon range": (GMON + b"\0" + struct.pack("<2Q2I16s", 0, 2**64 - 1, 2**32 - 1, 1, b"seconds"), "impossible"),
    "cpuprofile node": (json.dumps(cpuprofile([4e9], [1])).encode(), "isn't there"),
    "speedscope frame": (json.dumps(speedscope("a", sampled([[4e9]], [1]))).encode(), "only 1 are listed"),
    "firefox stack": (json.dumps(gecko(["a"], [[4e9, 0]])).encode(), "isn't there"),
    "compression": (gzip.compress(gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"a 1\n"))))), "4 times"),
}


@pytest.mark.parametrize("name", [name for name in BOMBS if not SANITIZED or name in ("jfr chunk", "perf copy")])
def test_bomb(plateau, name):
    head, piece, words = BOMBS[name]
    Path("in").write_bytes(gzip.compress(repeated(head, piece, 1024)))
    assert words in capped(plateau, 768, "top", "--exe", "/bin/true", "in", status=1).stderr


@pytest.mark.parametrize("name", ABSURD)
def test_absurd_count(plateau, name):
    data, words = ABSURD[name]
    Path("in").write_bytes(data)
    assert words in capped(plateau, 256, "top", "--exe", "/bin/true", "in", status=1).stderr


def long_json(document, blocks, **lists):
    """Puts each list, repeated, in place of the string that names it."""
    text = json.dumps(document)
    for name, items in lists.items():
        text = text.replace(f'"{name}"', "[" + ",".join([json.dumps(items, separators=",:")[1:-1]] * blocks) + "]")
    return text


def long_firefox(blocks):
    document = gecko(["a", "b"], [])
    document["threads"][0]["samples"] = {"stack": "STACKS", "timeDeltas": "DELTAS", "weight": "WEIGHTS"}
    return long_json(document, blocks, STACKS=[0, 1], DELTAS=[1, 2], WEIGHTS=[1, 3])


# Two samples a block, and how much of which metric each block gives to "a" and to "b".
LONG = {
    "cpuprofile": (
        lambda blocks: long_json(
            cpuprofile("IDS", [], endTime=0, timeDeltas="DELTAS"), blocks, IDS=[2, 3], DELTAS=[2, 2]
        ),
        ("cpu", 2000, 2000),
    ),
    "speedscope": (
        lambda blocks: long_json(speedscope("ab", sampled("S", "W", "seconds")), blocks, S=[[0], [1]], W=[1, 3]),
        ("time", 10**9, 3 * 10**9),
    ),
    "firefox": (long_firefox, ("samples", 1, 3)),
    "gecko": (lambda blocks: long_json(gecko(["a", "b"], "ROWS"), blocks, ROWS=[[0, 1], [1, 2]]), ("samples", 1, 1)),
}


@pytest.mark.parametrize("name", LONG)
def test_memory_follows_the_stacks(plateau, name):
    """Held in memory, these samples would take 48 MB or more."""
    make, (metric, *costs) = LONG[name]
    blocks = 100_000 if SANITIZED else 2_000_000
    top = json.loads(capped(plateau, 40, "top", "--json", "--metric", metric, "-", input=make(blocks)).stdout)
    assert {row["name"]: row["self"] for row in top["rows"]} == {"a": costs[0] * blocks, "b": costs[1] * blocks}


@pytest.mark.parametrize("temporary", [".", "missing"])
def test_what_is_set_aside_comes_back(plateau, temporary):
    """There is more than a spill keeps in memory, unless it must."""
    weights = [1.5 + at % 7 for at in range(500_000)]
    text = json.dumps(speedscope("a", sampled([[0]] * len(weights), weights)))
    done = run(plateau, "convert", "--to", "folded", "-", input=text, env=os.environ | {"TMPDIR": temporary})
    assert (done.stdout, done.stderr, os.listdir()) == (f"a {sum(weights):.0f}\n", "", [])
