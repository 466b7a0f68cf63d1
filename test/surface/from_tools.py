"""Lists the flags of the tools, the ops of the dialect, and the environment variables."""

import re
import runpy
import subprocess
from collections.abc import Iterator
from pathlib import Path


def help_of(tool: Path, flag: str = "--help") -> str:
    return subprocess.check_output([tool, flag], text=True)


def flags(build: Path, llvm: Path) -> Iterator[str]:
    for tool in ("graph-compile", "graph-run"):
        for letter, name, value in re.findall(
            r"^  (?:(-\w),|   ) (--[\w-]+)( ?\S+)?", help_of(build / "bin" / tool), re.MULTILINE
        ):
            yield from (
                f"{tool} {flag}\t{value.strip() or 'switch'}" for flag in (letter, name) if flag
            )

    # The flags and the passes that are MLIR's own change with MLIR.
    upstream = set(re.findall(r"^ +(--[\w-]+)", help_of(llvm / "mlir-opt"), re.MULTILINE))
    owner = ""
    for indent, name, value in re.findall(
        r"^( +)(--?[\w-]+)( ?=?<\S+>)?", help_of(build / "bin/graph-opt"), re.MULTILINE
    ):
        if len(indent) <= 6:
            owner = name if name.startswith("--graph-") else ""
            if owner or name not in upstream:
                yield f"graph-opt {name}\t{'pass' if owner else value.strip() or 'switch'}"
        elif owner:
            yield f"graph-opt {owner}\toption {name[2:]}{value}"


def dialect(root: Path, llvm: Path) -> Iterator[str]:
    reference = runpy.run_path(str(root / "tools/write_reference.py"))
    records = reference["Records"](llvm / "llvm-tblgen", "dialect/Ops.td")
    for op in records.of_class("Op"):
        if reference["is_internal"](op):
            continue
        name = f"graph.{op['opName']}"
        yield f"{name}\top"
        for part in ("arguments", "results", "regions"):
            places = 0
            for kind, label in op[part]["args"]:
                record = records.by_name[kind["def"]]
                if "Attr" in record["!superclasses"]:
                    needed = not record["isOptional"] and not record["defaultValue"]
                    storage = record["storageType"].strip().rpartition("::")[2]
                    yield f"{name}\t{'required' if needed else 'optional'} {label}: {storage}"
                else:
                    yield f"{name}\t{part}[{places}] {label}"
                    places += 1
    for each in records.of_class("TypeDef"):
        yield f"!graph.{each['mnemonic']}\ttype"
    for enum in records.of_class("Graph_Enum"):
        for case in (records.by_name[each["def"]] for each in enum["enumerants"]):
            yield f"{enum['className']}.{case['str']}\t= {case['value']}"


def environment(root: Path) -> Iterator[str]:
    for folder in ("runtime", "compiler", "python"):
        for path in (root / folder).rglob("*"):
            if path.suffix in (".cpp", ".h", ".py"):
                yield from re.findall(r'"(GRAPHJIT_[A-Z_]+)"', path.read_text())
