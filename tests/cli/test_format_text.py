"""`perf script` text and the dialects of folded stacks."""

import gzip
import json
import os
import random
import re
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from harness import ROOT, need, run, started, status_of, wait_until

SCRIPT = ROOT / "tests" / "data" / "perf-script.txt"


def ask(plateau, text, *words):
    Path("input").write_bytes(text.encode() if isinstance(text, str) else text)
    return run(plateau, *words, "input")


def info(plateau, text):
    return json.loads(ask(plateau, text, "info", "--json").stdout)


def rows(plateau, text, *options):
    return json.loads(ask(plateau, text, "top", "--json", "-n", "0", *options).stdout)["rows"]


def own(plateau, text, *options):
    return {row["name"]: row["self"] for row in rows(plateau, text, *options) if row["self"]}


def folded(plateau, text, *options):
    done = ask(plateau, text, "convert", "--to", "folded", *options)
    assert not done.stderr
    return done.stdout


def sample(*frames, command="app", ids="7", time=1.0, period=1, event="cycles"):
    """Frames are innermost first. One without a module is in /bin/app."""
    lines = [f"\t{0x1000:16x} {frame if frame.endswith(')') else frame + '+0x1f (/bin/app)'}\n" for frame in frames]
    return f"{command} {ids:>5} {time:12.6f}: {period:10} {event}: \n{''.join(lines)}\n"


@pytest.fixture(scope="module")
def perf_record(workshop, perf_refusal):
    if perf_refusal:
        pytest.skip(perf_refusal)
    program = workshop.build("cc", "hot_main.c", "hot.c", "-fno-omit-frame-pointer")

    def record(name, *options):
        path = workshop.folder / f"{name}.data"
        if not path.exists():
            # With --show-round-events perf doesn't sort, and loses the names of a program that has changed CPUs.
            one_cpu = need("taskset"), "-c", min(os.sched_getaffinity(0))
            run(*one_cpu, need("perf"), "record", "-N", "-o", path, "-F", 499, *options, "--", program, 0.1)
        return path

    return record


@pytest.fixture(params=["chains", "flat"])
def recording(request, perf_record):
    options = ["-g"] if request.param == "chains" else ["--sample-cpu"]
    return perf_record(request.param, "-e", "cpu-clock:u", *options)


def script(recording, *options):
    return run("perf", "script", "-i", recording, *options).stdout


def test_figures_equal_perf_report(plateau, recording):
    report = run("perf", "report", "-i", recording, "--stdio", "--no-children", "-g", "none", "-F", "sample,period,sym")
    table = re.findall(r"^ +(\d+) +(\d+) +\[\.\] (hot|main)\b", report.stdout, re.MULTILINE)
    assert "hot" in [name for _, _, name in table]
    text = script(recording)
    assert {name: int(count) for count, _, name in table}.items() <= own(plateau, text, "--metric", "samples").items()
    assert {name: int(period) for _, period, name in table}.items() <= own(plateau, text).items()
    assert json.loads(ask(plateau, text, "top", "--json").stdout)["unit"] == "nanoseconds"


@pytest.mark.parametrize(
    "options",
    [
        "-F ip,sym,dso",
        "-F comm,ip,sym,dso",
        "-F tid,period,ip,sym,dso",
        "-F comm,pid,tid,event,ip,sym,dso",
        "-F comm,tid,period,event,ip,sym,symoff,dso",
        "-F time,ip,sym,dso",
        "-F +pid,+misc --ns",
        "-F +insn,+insnlen",
        "--header -I --show-task-events --show-mmap-events --show-round-events",
    ],
)
def test_any_fields_give_the_same_stacks(plateau, recording, options):
    text = script(recording, *options.split())
    assert info(plateau, text)["format"] == "perf-script"
    assert folded(plateau, text) == folded(plateau, script(recording))


def test_a_real_second_event_and_data_addresses(plateau, perf_record):
    recording = perf_record("two", "-e", "cpu-clock:u,page-faults/period=1/u", "-d")
    text = script(recording, "-F", "+addr")
    (faults,) = (name for name in info(plateau, text)["metrics"] if name.startswith("page-faults"))
    assert sum(row["self"] for row in rows(plateau, text, "--metric", faults)) == text.count(" page-faults") > 0
    assert folded(plateau, text, "--metric", faults) == folded(plateau, script(recording), "--metric", faults)


def test_source_lines_inlining_and_header(plateau):
    text = SCRIPT.read_text()
    assert ";main;hot;spin " in folded(plateau, text)
    spin = next(row for row in rows(plateau, text, "--by", "line") if row["name"] == "spin")
    assert (spin["file"], spin["line"], Path(spin["module"]).name, spin["inlined"]) == ("app.c", 2, "app", True)
    bare = re.sub(r"\n  \S+( \(inlined\))?$", r"\1", text, flags=re.MULTILINE)
    assert "app.c" not in bare
    assert folded(plateau, bare) == folded(plateau, text)
    assert "perf record" in ask(plateau, text, "info").stdout


def test_odd_names_stay_whole(plateau):
    modules = ["/opt/my app (v2)/lib [x].so", "/tmp/a (b.so", "/tmp/gone (deleted)"]
    names = ["call(void (*)(int), char (&) [3])", "LazyCompile:*f (/srv/a.js:1)", "hash<[u32; 8]>"]
    commands = ["db pool 2", "[io 0]", "nginx: worker"]
    text = "".join(
        sample(f"{name}+0x4 ({module})", command=command, ids=f"5/{tid}")
        for tid, (name, module, command) in enumerate(zip(names, modules, commands, strict=True), 6)
    )
    for variant in text, re.sub(r" +1\.000000:", "", text), text.replace("+0x4", ""):
        assert {row["name"]: row["module"] for row in rows(plateau, variant)} == dict(zip(names, modules, strict=True))
        assert own(plateau, variant, "--by", "thread") == dict.fromkeys(commands, 1)
    assert folded(plateau, text).count(";") == 0


def test_events_are_metrics_weighted_by_period(plateau):
    text = sample("A", period=900) + 2 * sample("B", period=50) + sample("C", period=7, event="cache-misses")
    assert info(plateau, text)["metrics"] == ["cycles", "samples", "cache-misses"]
    assert own(plateau, text) == {"A": 900, "B": 100}
    assert own(plateau, text, "--metric", "samples") == {"A": 1, "B": 2}
    assert own(plateau, text, "--metric", "cache-misses") == {"C": 7}


def test_threads_times_and_losses(plateau):
    text = sample("early", command="worker", ids="5/6", time=100) + sample("late", ids="5/5", time=102)
    text += "app     5/5   102.100000: PERF_RECORD_LOST lost 12\n"
    facts = info(plateau, text)
    assert (facts["processes"], facts["threads"], facts["duration_ns"], facts["lost"]) == (1, 2, 2e9, 12)
    assert own(plateau, text, "--by", "process") == {"app": 2}
    assert own(plateau, text, "--since", "1") == {"late": 1}


def test_tracepoints(plateau):
    switch = "           sleep  9952 [001] 15489.825934: sched:sched_switch: prev_comm=sleep ==> next_pid=9939\n"
    call = "           sleep  9952 [000] 15489.836011: raw_syscalls:sys_enter: NR 3 (1, fbad2004, 0)"
    text = 2 * switch + f"{call} ffffffff81448372 enter ([kernel.kallsyms])\n"
    assert own(plateau, text) == own(plateau, text, "--label", "cpu=1") == {"[unknown]": 2}
    assert folded(plateau, text, "--metric", "raw_syscalls:sys_enter") == "enter_[k] 1\n"


def test_kernel_nameless_and_java_frames(plateau):
    frames = ["read (/lib/modules/6.1/ext4.ko.xz)", "[unknown] (/lib/libc.so.6)", "La;::f->Lb;::g (/tmp/perf-7.map)"]
    assert (
        folded(plateau, sample(*frames, "[unknown] ([unknown])")) == "[unknown];La:::f;Lb:::g;[libc.so.6];read_[k] 1\n"
    )


def test_unreadable_lines_are_counted(plateau):
    whole = sample("leaf", "main")
    done = ask(plateau, whole + whole.replace("1.000000:", "?") + whole, "convert", "--to", "folded")
    assert done.stdout == "main;leaf 2\n"
    assert re.search("skipped 3 lines .* the first is line 5", done.stderr)


@pytest.mark.parametrize("end", ["\t    ", "main+0", "(/bin/a", "1.0", "cycles: "])
def test_a_cut_sample_is_left_out(plateau, end):
    whole = sample("leaf", "main")
    done = ask(plateau, whole + whole[: whole.rindex(end) + len(end)], "convert", "--to", "folded")
    assert done.stdout == "main;leaf 1\n"
    assert "ends early" in done.stderr


def test_a_cut_count_is_left_out(plateau):
    done = ask(plateau, gzip.compress(b"a 10\nb 1234", 0)[:-10], "convert", "--to", "folded")
    assert done.stdout == "a 10\n"
    assert "ends early" in done.stderr


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"Tuesday's run\n\n{text.rstrip()}",
        lambda text: text.expandtabs(),
        lambda text: re.sub(" +", " ", text),
        lambda text: re.sub(r"^\s+", "", text, flags=re.MULTILINE),
    ],
    ids=["windows", "title", "no-tabs", "one-space", "unindented"],
)
def test_script_as_people_save_it(plateau, save):
    text = sample("leaf", "main", period=3, command="dd") + sample("main", period=4, command="db pool 2")
    assert rows(plateau, save(text)) == rows(plateau, text)


@pytest.mark.parametrize(
    "packer", ["pzstd -qc", "gzip; head -c 512 /dev/zero", "xz; head -c 8 /dev/zero", "gzip; echo c 4 | gzip"]
)
def test_other_compressed_forms(plateau, packer):
    Path("input").write_bytes(run("sh", "-c", packer, input=b"a;b 3\n", text=False).stdout)
    done = run(plateau, "convert", "--to", "folded", "input")
    assert (done.stdout, done.stderr) == ("a;b 3\n" + "c 4\n" * ("echo" in packer), "")


def test_a_long_read_shows_progress_on_a_terminal(plateau):
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    with started(plateau, "top", "-", stderr=theirs) as process:

        def progress():
            process.stdin.write("main;work 1\n" * 10_000)
            with suppress(BlockingIOError):
                return os.read(ours, 4096)

        assert b"reading standard input: " in wait_until(progress, "progress is shown")
        assert "work" in process.communicate()[0]
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("lister", ["nm", "readelf -s"])
def test_other_lists_of_addresses_are_refused(plateau, lister):
    listing = run(*lister.split(), plateau).stdout
    assert "not a profile" in run(plateau, "info", "-", input=listing, status=1).stderr


def test_marks(plateau):
    text = "[pool 1 tid=9];run_[0];get_[j];size_[i] 2\n[pool 1 tid=9];run_[1];get_[j];sys_[k] 3\n"
    assert folded(plateau, text) == "[pool 1 tid=9];run;get;size 2\n[pool 1 tid=9];run;get;sys_[k] 3\n"
    assert [row["name"] for row in rows(plateau, text) if row["inlined"]] == ["size"]
    assert own(plateau, text, "--by", "thread") == {"pool 1": 5}


@pytest.mark.parametrize(
    "text",
    [
        "<module> (a.py:9);work (lib/b (2).py:4) 5\n",
        "# austin: 3.6.0\n\nP12;T0:13;a.py:<module>:9;lib/b (2).py:work:4 5\n",
    ],
    ids=["py-spy", "austin"],
)
def test_python_places(plateau, text):
    places = [(row["file"], row["line"], row["self"]) for row in rows(plateau, text, "--by", "line")]
    assert places == [("lib/b (2).py", 4, 5), ("a.py", 9, 0)]
    assert info(plateau, text)["threads"] == text.count("P12")


def test_dtrace_modules(plateau):
    text = "a.out`main;libc.so.1`read 3\na.out`main;libc.so.1`0x7f12 1\n"
    assert own(plateau, text) == {"read": 3, "libc.so.1`0x7f12": 1}
    assert own(plateau, text, "--by", "module") == {"libc.so.1": 4}


def test_counts(plateau):
    assert folded(plateau, "a .5\na 2.25\nb 1.5e+06\nc 25e-03\nd -4\n") == "a 2.75\nb 1500000\nc 0.025\nd -4\n"


def test_two_counts(plateau):
    text = "main;a 31 56\nmain;b 6 0\n"
    assert own(plateau, text) == {"a": 56}
    assert own(plateau, text, "--metric", "before") == {"a": 31, "b": 6}
    assert "--metric before" in ask(plateau, text, "top").stderr


def test_our_output_never_passes_for_a_dialect(plateau):
    written = folded(plateau, sample("stage 1", "main") + sample("stage 2", "main"))
    assert own(plateau, written) == {"stage 1": 1, "stage 2": 1}
    for text in written, "main;P1;T2;a`b;c:d:1;e (f.py:2) 1\n":
        assert folded(plateau, text) == text


def test_an_array_type_is_one_frame(plateau):
    text = "main;hash<[u32; 8]> 1\nmain;hash<[u32;x 2\nmain; spaced 4\n"
    assert folded(plateau, text) == "main;hash<[u32;x 2\nmain;hash<[u32: 8]> 1\nmain;spaced 4\n"


def as_script(stack, count, time=1.0):
    return sample(*reversed(stack), period=count, time=time)


def as_folded(stack, count, time=None):
    return f"{';'.join(stack)} {count}\n"


@pytest.mark.parametrize("spell", [as_script, as_folded])
def test_cores_and_sources_change_nothing(plateau, spell):
    chance = random.Random(1)
    names = [f"{'long_' * chance.randrange(9)}name{number}" for number in range(300)]
    stacks = [tuple(chance.choices(names, k=chance.randint(1, 12))) for _ in range(3000)]
    parts, expected = [], Counter()
    for number in range(15000):
        stack, count = chance.choice(stacks), chance.randint(1, 99)
        expected[";".join(stack)] += count
        parts.append(spell(stack, count, number / 1000))
    parts[12000] += "oops\n"
    text = "".join(parts).encode()
    line = text[: text.index(b"oops")].count(b"\n") + 1
    Path("plain").write_bytes(text)
    Path("packed").write_bytes(gzip.compress(text, 1))

    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    results = set()
    for before, source in (one_core, "plain"), ([], "plain"), ([], "packed"), ([], "-"):
        done = run(*before, plateau, "convert", "--to", "plateau", source, input=text * (source == "-"), text=False)
        assert done.stderr.decode().endswith(f"the first is line {line}\n")
        results.add(done.stdout)
    (native,) = results
    lines = folded(plateau, native, "--metric", "cycles" if spell is as_script else "samples").splitlines()
    assert sorted(lines) == sorted(f"{stack} {count}" for stack, count in expected.items())


def test_a_very_deep_chain(plateau):
    stack = [f"f{depth % 1000}" for depth in range(200_000)]
    assert folded(plateau, as_script(stack, 1)) == as_folded(stack, 1)


@pytest.mark.parametrize("spell", [as_script, as_folded])
def test_a_gigabyte_of_few_stacks_takes_little_memory(plateau, spell):
    padding = "x" * 400  # Long names keep this quick.
    stacks = [(f"main{padding}", f"loop{padding}", f"leaf{number}") for number in range(100)]
    piece = "".join(spell(stack, 1) for stack in stacks).encode()
    repeats = 10**9 // len(piece) + 1
    command = [plateau, "top", "--json", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for _ in range(repeats):
            process.stdin.write(piece)
        peak_kib = int(status_of(process.pid, "VmHWM"))
        top = json.loads(process.communicate()[0])
    assert (top["total"], top["rows"][0]["self"]) == (100 * repeats, repeats)
    assert peak_kib < 100 << 10


@pytest.mark.parametrize("spell", [as_script, as_folded])
def test_more_distinct_frames_than_a_thread_remembers(plateau, spell):
    stacks = [("main", f"{number:01000}x") for number in range(20_000)]
    Path("input").write_text("".join(spell(stack, 1) for stack in stacks))
    done = run("taskset", "-c", min(os.sched_getaffinity(0)), plateau, "convert", "--to", "folded", "input")
    assert done.stdout.splitlines(True) == [as_folded(stack, 1) for stack in stacks]
