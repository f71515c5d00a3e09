"""embed_web.py OUTPUT.c PAGE STYLE SCRIPT...: puts the viewer into C strings, between which its data goes.

The scripts are ES modules, so that linters and the type checker see them as they are. A page opened from a file
can't import, so they are joined into one, without their import lines and export keywords.
"""

import re
import sys
from pathlib import Path


def joined(scripts: list[Path]) -> str:
    text = "\n".join(path.read_text(encoding="utf-8") for path in scripts)
    return re.sub(r"^(import [^;]*;\n|export )", "", text, flags=re.MULTILINE)


def c_string(name: str, text: str) -> str:
    def spell(byte: int) -> str:
        return chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"

    lines = ('    "' + "".join(map(spell, line)) + '"' for line in text.encode().splitlines(keepends=True))
    return f"const char {name}[] =\n" + "\n".join(lines) + ";\n"


def main() -> None:
    output, page, style, *scripts = map(Path, sys.argv[1:])
    html = page.read_text(encoding="utf-8")
    html = html.replace("/* STYLE */", style.read_text(encoding="utf-8"))
    parts = re.split(r"/\* (?:DATA|COLUMNS) \*/", html.replace("/* SCRIPTS */", joined(scripts)))
    names = ["before_data", "before_columns", "after_columns"]
    output.write_text("".join(c_string(f"pl_web_page_{name}", part) for name, part in zip(names, parts, strict=True)))


if __name__ == "__main__":
    main()
