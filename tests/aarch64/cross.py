"""Building programs for AArch64, and running them under qemu-user. `scripts/aarch64-build` comes first."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-aarch64"
SYSROOT = BUILD / "root"
TARGETS = ROOT / "tests" / "targets"
COMPILERS = {"gcc": ["aarch64-linux-gnu-gcc"], "clang": ["clang", "--target=aarch64-linux-gnu"]}
# This CPU really signs, by a method that is cheap to emulate.
QEMU = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", SYSROOT]
CPU_SECONDS = 120


def run(*command, **options):
    """Its limit is on CPU time, so that a starved machine can't make it fail."""
    words = ["prlimit", f"--cpu={CPU_SECONDS}", *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == 0, f"{words}: {done.returncode}\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done


def compile_c(compiler, output, source, *flags):
    run(*COMPILERS[compiler], "-D_GNU_SOURCE", *flags, "-o", output, source)
    return output


def plateau(*arguments):
    return run(*QEMU, BUILD / "plateau", *arguments, env={**os.environ, "DEBUGINFOD_URLS": ""})


def parse_folded(text):
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in text.splitlines())}


def share(stacks, *frames):
    """Of the stacks that have these frames in a row."""
    wanted = f";{';'.join(frames)};"
    return sum(weight for stack, weight in stacks.items() if wanted in f";{stack};") / sum(stacks.values())
