"""Running commands and printing figures, for all the benchmarks."""

import subprocess
from pathlib import Path

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"
PLATEAU = str(BUILD / "plateau")


def run(command: list[str], stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def show(what: str, figure: str, target: str, met: bool) -> None:
    print(f"{what:<48}{figure:>12}   {target:<22}{'met' if met else 'MISSED'}", flush=True)
