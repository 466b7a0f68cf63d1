#!/usr/bin/env python3
"""Writes docs/reference/ from the ODS records of the ops and the passes."""

import argparse
import itertools
import json
import shutil
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "<!-- Written by tools/write_reference.py from the .td files. Edit those. -->"
PROMISE = """\
The ops that tracing makes keep their names, their text and their meaning in later releases, and all
but `callback` can be [saved](formats.md#saved-programs). Those of the two
[last sections](#internal-effects) are not promised."""
NO_PROMISE = "Only passes make these ops. `save` refuses them, and any release may change them."

FAMILIES = {
    "ElementwiseOps.td": "Elementwise",
    "ShapeOps.td": "Shapes",
    "IndexingOps.td": "Indexing",
    "ReductionOps.td": "Reductions",
    "ControlOps.td": "Control flow",
    "EffectOps.td": "Effects",
    "DataOps.td": "Data",
    "RankOps.td": "Ranks",
    "MarkerOps.td": "Markers",
}
GROUPS = ["transforms", "optimize", "lower", "ranks", "place", "kernels"]

Record = dict[str, Any]


def place(record: Record) -> tuple[str, int]:
    file, line = record["!locs"][0].rsplit(":", 1)
    return Path(file).name, int(line)


class Records:
    """All that one .td file defines."""

    def __init__(self, tblgen: Path, source: str) -> None:
        includes = [f"-I{ROOT}", f"-I{tblgen.resolve().parent.parent}/include"]
        dump = subprocess.check_output([tblgen, "--dump-json", *includes, ROOT / source])
        self.by_name: dict[str, Record] = json.loads(dump)

    def of_class(self, name: str) -> list[Record]:
        """In the order they are written."""
        names = self.by_name["!instanceof"].get(name, [])
        return sorted((self.by_name[name] for name in names), key=place)

    def describe(self, constraint: str) -> str:
        record = self.by_name[constraint]
        if "Arg" in record["!superclasses"]:
            return self.describe(record["constraint"]["def"])
        if "enumerants" in record:
            return " / ".join(self.by_name[case["def"]]["str"] for case in record["enumerants"])
        summary: str = record["summary"].replace("ranked tensor of ", "").replace("<", "\\<")
        return f"optional {summary}" if "Optional" in record["!superclasses"] else summary

    def fields(self, dag: Record) -> str:
        return ", ".join(f"`{name}` ({self.describe(kind['def'])})" for kind, name in dag["args"])


def description(record: Record) -> str:
    return textwrap.dedent(record["description"]).strip()


def family_notes(file: str) -> str:
    """The comment that opens a .td file."""
    head = (ROOT / "dialect" / file).read_text().split("\n\n", 1)[0]
    return "\n".join(line.removeprefix("// ") for line in head.splitlines())


def is_internal(op: Record) -> bool:
    return any(trait["def"] == "Graph_Internal" for trait in op["traits"])


def ops_section(title: str, notes: str, ops: list[Record], records: Records) -> Iterator[str]:
    yield f"## {title}"
    yield notes
    rows = [
        f"| `{op['opName']}` | {op['summary']} | {records.fields(op['arguments'])} |" for op in ops
    ]
    yield "\n".join(["| Op | Meaning | Takes |", "|---|---|---|", *rows])
    for op in filter(description, ops):
        yield f"### `graph.{op['opName']}`"
        yield description(op)


def ops_page(tblgen: Path) -> Iterator[str]:
    records = Records(tblgen, "dialect/Ops.td")
    lowered = Records(tblgen, "dialect/KernelOps.td")
    yield "# Ops"
    yield description(records.by_name["Graph_Dialect"])
    yield "[round-trip.mlir](../../test/dialect/round-trip.mlir) shows the text of each op."
    yield PROMISE
    families: dict[str, list[Record]] = {file: [] for file in FAMILIES}
    for op in itertools.filterfalse(is_internal, records.of_class("Op")):
        families[place(op)[0]].append(op)
    for file, ops in families.items():
        yield from ops_section(FAMILIES[file], family_notes(file), ops, records)
    for title, part in [("Internal effects", records), ("Internal kernel ops", lowered)]:
        yield from ops_section(title, NO_PROMISE, [*filter(is_internal, part.of_class("Op"))], part)


def passes_page(tblgen: Path) -> Iterator[str]:
    yield "# Passes"
    yield "`graph-opt` runs each by its flag, as in `graph-opt --graph-prune='fetches=loss'`."
    for group in GROUPS:
        records = Records(tblgen, f"passes/{group}/Passes.td")
        yield f"## `passes/{group}`"
        for record in records.of_class("PassBase"):
            yield f"### `--{record['argument']}`"
            yield record["summary"] + "."
            yield description(record)
            options = [records.by_name[option["def"]] for option in record["options"]]
            rows = [f"| `{option['argument']}` | {option['description']} |" for option in options]
            if rows:
                yield "\n".join(["| Option | Meaning |", "|---|---|", *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "docs" / "reference")
    parser.add_argument(
        "--tblgen", type=Path, default=shutil.which("llvm-tblgen-22") or shutil.which("llvm-tblgen")
    )
    arguments = parser.parse_args()
    if arguments.tblgen is None:
        parser.error("llvm-tblgen is not on the PATH; name it with --tblgen")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, page in [("ops.md", ops_page), ("passes.md", passes_page)]:
        paragraphs = filter(None, [NOTICE, *page(arguments.tblgen)])
        (arguments.folder / name).write_text("\n\n".join(paragraphs) + "\n")


if __name__ == "__main__":
    main()
