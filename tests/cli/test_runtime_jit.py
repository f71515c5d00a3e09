"""Code that a JIT describes in a perf map or a jitdump."""

from pathlib import Path

import pytest
from harness import also_signal, margin, need, together

pytestmark = together
SECOND = "second (its own name)"


@also_signal
@pytest.mark.parametrize("kind", ["map", "late-map", "new-map", "dump"])
def test_later_code_replaces_earlier(recorder, build_once, kind):
    profile = recorder.record(build_once("jit.c"), kind, recorder.output.parent)
    pid, first, second = profile.done.stdout.split()
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    counts = profile.count("main", "run_at", "first"), profile.count("main", "run_at", SECOND)
    share = float(first) / (float(first) + float(second))
    assert sum(counts) > 0.8 * profile.samples
    assert counts[0] / sum(counts) == pytest.approx(share, abs=margin(share, sum(counts)))
    assert "[anonymous]" not in profile.shares()
    if kind == "dump":
        lines = {(row["name"], row["file"], row["line"]) for row in profile.top("--by", "line")["rows"]}
        assert {("first", "/scripts/made up.lang", 7), (SECOND, "/scripts/made up.lang", 20)} <= lines


def test_a_map_older_than_its_process_is_ignored(ptrace_recorder, build_once):
    profile = ptrace_recorder.record(build_once("jit.c"), "old-map", "/tmp")
    Path(f"/tmp/perf-{profile.done.stdout.split()[0]}.map").unlink()
    assert profile.count("run_at", "[anonymous]") > 0.8 * profile.samples


@pytest.mark.parametrize("debug", [0x10, 0x20], ids=["map", "dump"])
def test_phps_jit(ptrace_recorder, debug):
    script = "function spin() { for ($i = $s = 0; $i < 3e6; $i++) $s += $i % 7; return $s; }"
    script += "echo getmypid(); for ($n = 0; $n < 60; $n++) spin();"
    source = ptrace_recorder.output.with_name("spin.php")
    source.write_text("<?php " + script)
    settings = ["zend_extension=opcache", "opcache.enable_cli=1", "opcache.jit=function", "opcache.jit_buffer_size=8M"]
    settings += ["opcache.file_update_protection=0", f"opcache.jit_debug={debug}"]
    php = [need("php"), "-n", *(f"-d{setting}" for setting in settings)]
    profile = ptrace_recorder.record(*php, source)
    for name in "perf-{}.map", "jit-{}.dump":
        Path("/tmp", name.format(profile.done.stdout)).unlink(missing_ok=True)
    assert profile.top("--sort", "self")["rows"][0]["name"] == "JIT$spin"
