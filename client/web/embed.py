"""Writes the page's files as C, for the daemon to serve: embed.py FILE... OUTPUT"""

import sys
from pathlib import Path

TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
LIBRARY = "dygraph.js"


def entry(name: str, data: bytes) -> str:
    text = "".join(f"\\{byte:03o}" for byte in data)
    return f'    {{"{name}", "{TYPES[Path(name).suffix]}", "{text}", {len(data)}}},\n'


def main(paths: list[str], output: str) -> None:
    files = {LIBRARY: b""}  # Without the chart library, the page still finds its script.
    files |= {Path(path).name.replace(".min.", "."): Path(path).read_bytes() for path in paths}
    entries = "".join(entry(name, data) for name, data in files.items())
    Path(output).write_text(
        '#include "client/web/page.h"\n\n'
        f"const struct page_file page_files[] = {{\n{entries}    {{0}},\n}};\n"
    )


if __name__ == "__main__":
    main(sys.argv[1:-1], sys.argv[-1])
