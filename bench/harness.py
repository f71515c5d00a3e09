"""Running commands and printing figures, for all the benchmarks."""

import resource
import shutil
import subprocess
import time
from pathlib import Path

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"
PLATEAU = str(BUILD / "plateau")
INFERNO_VERSION = "0.12.8"


def run(command: list[str], stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def seconds(command: list[str]) -> tuple[float, float]:
    """Elapsed, and of CPU."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    elapsed, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return elapsed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def inferno(tool: str) -> str:
    """The path of inferno-collapse-perf or inferno-flamegraph, which are built on first use."""
    name, own = f"inferno-{tool}", BUILD / "inferno"
    found = shutil.which(name) or shutil.which(name, path=own / "bin")
    if not found:
        print(f"Installing inferno {INFERNO_VERSION} in {own}; that takes a few minutes", flush=True)
        tools = ["--bin", "inferno-collapse-perf", "--bin", "inferno-flamegraph"]
        run(["cargo", "install", "--locked", "--force", "--root", str(own), *tools, f"inferno@{INFERNO_VERSION}"])
    return found or str(own / "bin" / name)


def show(what: str, figure: str, target: str, met: bool) -> None:
    print(f"{what:<48}{figure:>12}   {target:<22}{'met' if met else 'MISSED'}", flush=True)
