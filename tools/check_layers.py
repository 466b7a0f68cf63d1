#!/usr/bin/env python3
"""Checks that includes run one way, in the order of the folders in docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

MAP = "docs/architecture.md"
PRODUCT = ("runtime", "dialect", "passes", "compiler", "tools", "python")
PUBLIC = "compiler/include"

#: Where the order allows more than is meant: the first match says what a folder may include.
NARROWER = {
    PUBLIC: "",
    "python/": f"{PUBLIC}|runtime",
    "runtime/(aot|embedded)": "runtime(/core|/aot)?",
    "dialect|passes|compiler/codegen": "runtime|dialect|passes.*|compiler/codegen.*",
    "compiler/reference": "runtime(/core)?|dialect",
}


def folder_of(path: str) -> str:
    return PUBLIC if path.startswith((PUBLIC, "graphjit/")) else path.rpartition("/")[0]


def rows_of(root: Path) -> dict[str, int]:
    cells = re.findall(r"^\| (`.*?/`) \|", (root / MAP).read_text(), re.MULTILINE)
    return {name: row for row, cell in enumerate(cells) for name in re.findall("`(.*?)/`", cell)}


def faults(root: Path) -> Iterator[str]:
    rows = rows_of(root)
    yield from (
        f"{MAP} lists {name}/, which is gone" for name in rows if not (root / name).exists()
    )
    for path in sorted(path for top in PRODUCT for path in (root / top).rglob("*")):
        if path.suffix not in (".cpp", ".h", ".td"):
            continue
        name = path.relative_to(root).as_posix()
        folder = folder_of(name)
        if folder not in rows:
            yield f"{name}: add {folder}/ to the table in {MAP}"
            continue
        allowed = next((to for which, to in NARROWER.items() if re.match(which, folder)), ".*")
        for header in re.findall(r'^#?include ["<](.*)[">]', path.read_text(), re.MULTILINE):
            used = folder_of(header)
            if used == folder or not used.startswith((*PRODUCT, "test")):
                continue
            if rows.get(used, len(rows)) >= rows[folder] or not re.fullmatch(allowed, used):
                yield f"{name}: {folder}/ may not include {header}; see {MAP}"


if __name__ == "__main__":
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    sys.exit("\n".join(faults(root)) or None)
