"""tidy.py FILE...: runs clang-tidy on C and C++ files, on every core. Run it from the top folder.

The analyser spends seconds on any function with many paths. So, as ccache does for the compiler, this remembers which
inputs have passed: the tool's version, its settings, and the bytes of the file and of every header that it includes.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

FLAGS = {".c": ["-std=gnu17", "-D_GNU_SOURCE", '-DPL_VERSION="0"', "-Isrc"], ".cpp": ["-std=gnu++17"]}
AARCH64 = "--target=aarch64-linux-gnu"
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "plateau-tidy"


@cache
def digest_of(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def flags_of(source: Path) -> list[str]:
    """Some targets need the headers of a language's runtime."""
    folders: list[Path] = []
    if source.parent == Path("tests/targets/java"):
        include = Path(shutil.which("javac") or "javac").resolve().parent.parent / "include"
        folders = [include, include / "linux"]
    elif source.parent == Path("tests/targets/python"):
        folders = sorted(Path("/usr/include").glob("python3.*"))[-1:]
    target = [AARCH64] if "aarch64" in str(source) else []
    return FLAGS[source.suffix] + target + [f"-isystem{folder}" for folder in folders]


def mark_of(source: Path, version: str) -> Path | None:
    """The file that exists if these very inputs have passed; None if they can't be listed."""
    flags = flags_of(source)
    rule = subprocess.run(["clang" if AARCH64 in flags else "cc", "-M", *flags, source], capture_output=True, text=True)
    inputs = [word for word in rule.stdout.split()[1:] if word != "\\"]
    if rule.returncode or not all(map(os.path.isfile, inputs)):
        return None
    inputs += [str(settings) for folder in source.parents for settings in folder.glob(".clang-tidy")]
    state = version, flags, [(path, digest_of(path)) for path in inputs]
    return PASSED / hashlib.sha256(repr(state).encode()).hexdigest()


def check(source: Path, mark: Path | None) -> bool:
    command = ["clang-tidy", "--quiet", str(source), "--", *flags_of(source)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    print(re.sub(r".*warnings? generated.*\n", "", done.stdout), end="", flush=True)
    if mark and not done.returncode:
        mark.touch()
    return not done.returncode


def main() -> int:
    # The largest go first, so that the cores finish together.
    sources = [Path(os.path.relpath(word)) for word in sys.argv[1:] if Path(word).suffix in FLAGS]
    sources.sort(key=os.path.getsize, reverse=True)
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        marks = zip(sources, pool.map(lambda source: mark_of(source, version), sources), strict=True)
        new = {source: mark for source, mark in marks if not (mark and mark.exists())}
        failed = list(pool.map(check, new, new.values())).count(False)
    print(f"clang-tidy: {len(sources)} files, {len(sources) - len(new)} unchanged since they passed, {failed} at fault")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
