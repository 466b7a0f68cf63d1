"""Compares the public surface with its listings in this folder. See docs/compatibility.md."""

import argparse
import fnmatch
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import from_headers
import from_package
import from_tools

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def differences(listing: Path, found: set[str], accept: bool) -> Iterator[str]:
    """An addition can be accepted. A line that is gone can only be deleted by hand."""
    promised = set(listing.read_text().splitlines())
    if gone := sorted(promised - found):
        yield f"BREAK: programs may rely on these lines of {listing.name}, which no longer hold:"
        yield from (f"  - {line}" for line in gone)
    if accept:
        listing.write_text("".join(f"{line}\n" for line in sorted(promised | found)))
    elif new := sorted(found - promised):
        yield f"New to {listing.name}. To promise them for ever: tools/dev build accept-surface"
        yield from (f"  + {line}" for line in new)


def names(lines: Iterable[str]) -> set[str]:
    """Without modules, operators, constructors and the other special members."""
    pairs = (line.partition("\t") for line in lines)
    paths = (name.replace("::", ".") for name, _, kind in pairs if kind != "module")
    return {path for path in paths if not re.search(r"operator|__|[~<]|\b(\w+)\.\1$|^detail", path)}


def unmatched(python: set[str], cpp: set[str], exceptions: Path) -> Iterator[str]:
    """The names that one language lacks, though it has their scope, for no stated reason."""
    for language, own, other in (("python", python, cpp), ("c++", cpp, python)):
        rows = re.findall(rf"^{re.escape(language)}: (.*)", exceptions.read_text(), re.MULTILINE)
        patterns = [pattern for row in rows for pattern in row.split()]
        scopes = {"", *(name.rpartition(".")[0] for name in other)}
        alone = [name for name in own - other if name.rpartition(".")[0] in scopes]
        for name in sorted(alone):
            if not any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns):
                yield f"Only {language} has {name}. Add its twin, or say why in {exceptions.name}"
        for pattern in patterns:
            if not fnmatch.filter(alone, pattern):
                yield f"{exceptions.name} has {pattern} for {language}, which is no difference."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--llvm-tools", type=Path, required=True)
    parser.add_argument("--accept", action="store_true", help="add what is new to the listings")
    arguments = parser.parse_args()
    build, llvm = arguments.build, arguments.llvm_tools
    found = {
        "c": set(from_headers.c(ROOT, llvm)),
        "cpp": set(from_headers.cpp(ROOT, llvm)),
        "dialect": set(from_tools.dialect(ROOT, llvm)),
        "environment": set(from_tools.environment(ROOT)),
        "python": set(from_package.python()),
        "tools": set(from_tools.flags(build, llvm)),
    }
    problems = [*unmatched(names(found["python"]), names(found["cpp"]), HERE / "one-language.txt")]
    for name, lines in found.items():
        problems += differences(HERE / f"{name}.txt", lines, arguments.accept)
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
