"""embed_svg.py OUTPUT.c SCRIPT: puts the SVG flame graph's script into a C string."""

import sys
from pathlib import Path

from embed_web import c_string


def main() -> None:
    output, script = map(Path, sys.argv[1:])
    text = script.read_text(encoding="utf-8")
    if "]]>" in text:
        raise SystemExit(f"{script}: ]]> would end the CDATA section that holds this script; put a space in it")
    output.write_text(c_string("pl_svg_script", text))


if __name__ == "__main__":
    main()
