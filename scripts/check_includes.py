"""Checks that includes point down: each folder of src/ uses only what the table in docs/architecture.md allows."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# How each library's headers begin.
LIBRARIES = {
    "xxHash": ("xxhash",),
    "zlib": ("zlib",),
    "libdeflate": ("libdeflate",),
    "zstd": ("zstd",),
    "liblzma": ("lzma",),
    "elfutils": ("elfutils/", "gelf", "libelf", "dwarf"),
    "Capstone": ("capstone",),
    "ncursesw": ("curses",),
    "libcurl": ("curl/",),
    "SQLite": ("sqlite3",),
    "PCRE2": ("pcre2",),
    "libiberty": ("libiberty/",),
}


def read_table() -> dict[str, set[str]]:
    """For each folder, the folders and libraries that its row names."""
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)/` \|[^|]*\|([^|]*)\|([^|]*)\|$", text, re.MULTILINE)
    return {folder: {folder, "base", *re.findall(r"\w+", uses + owns)} for folder, uses, owns in rows}


def owner_of(bracket: str, header: str) -> str | None:
    if bracket == '"':
        return header.split("/")[0]
    return next((name for name, starts in LIBRARIES.items() if header.startswith(starts)), None)


def preload_faults() -> list[str]:
    """The libraries that run in targets may use libc, their own files, and these few, which call nothing else."""
    shared = {"arch/arch.h", "base/random.h", "capture/signal/program.h", "capture/signal/protocol.h"}
    shared |= {"arch/aarch64_encoding.h", "record/calls/protocol.h"}
    return [
        f"{path.relative_to(ROOT)}: preload may not use {header}"
        for path in sorted((ROOT / "preload").rglob("*.[chS]"))
        for bracket, header in re.findall(r'#\s*include\s*(["<])(.*)[">]', path.read_text(encoding="utf-8"))
        if owner_of(bracket, header) and header not in shared and not (path.parent / header).exists()
    ]


def main() -> int:
    allowed = read_table()
    faults = preload_faults()
    for path in sorted((ROOT / "src").rglob("*.[ch]")):
        folder = path.relative_to(ROOT / "src").parts[0]
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            include = re.match(r'\s*#\s*include\s*(["<])(.*)[">]', line)
            owner = include and owner_of(include[1], include[2])
            if owner and owner not in allowed.get(folder, set()):
                faults.append(f"{path.relative_to(ROOT)}:{number}: {folder} may not use {owner}")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
