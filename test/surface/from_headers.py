"""Lists what the C and the C++ headers declare, as libclang sees them."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import graphjit as gj
from clang.cindex import (
    AccessSpecifier,
    Config,
    Cursor,
    CursorKind,
    Index,
    PrintingPolicy,
    PrintingPolicyProperty,
    TranslationUnit,
)

CLASSES = (CursorKind.CLASS_DECL, CursorKind.STRUCT_DECL, CursorKind.CLASS_TEMPLATE)


def parse(llvm: Path, header: Path, *flags: str) -> Cursor:
    if not Config.loaded:
        Config.set_library_file(min((llvm.parent / "lib").glob("libclang*.so.*[0-9]"), key=str))
    resources = subprocess.check_output([llvm / "clang", "-print-resource-dir"], text=True).strip()
    options = TranslationUnit.PARSE_SKIP_FUNCTION_BODIES
    if "-xc" in flags:
        options |= TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
    unit = Index.create().parse(header, [*flags, "-w", "-resource-dir", resources], options=options)
    if unit.diagnostics:
        raise SystemExit("\n".join(map(str, unit.diagnostics)))
    return unit.cursor


def declaration(cursor: Cursor) -> str:
    """On one line, with default arguments and initialisers but no body."""
    policy = PrintingPolicy.create(cursor)
    policy.set_property(PrintingPolicyProperty.TerseOutput, True)
    policy.set_property(PrintingPolicyProperty.PolishForDeclaration, True)
    text = " ".join(cursor.pretty_printed(policy).split())
    if cursor.kind in (*CLASSES, CursorKind.ENUM_DECL):
        return re.sub(r" \{ ?\}$", "", text)
    # Whether clang has worked out `noexcept` depends on what has used the function so far.
    return re.sub(r"\binline |noexcept (?== default)", "", text)


def members(scope: Cursor, prefix: str) -> Iterator[tuple[str, str]]:
    """The full name and the declaration of all that a user can name in a namespace or a class."""
    fields = 0
    for cursor in scope.get_children():
        if cursor.kind == CursorKind.FRIEND_DECL:
            friend = next(cursor.get_children())
            if friend.spelling.startswith("operator"):
                yield prefix + friend.spelling, declaration(cursor)
            continue
        is_member = cursor.semantic_parent == cursor.lexical_parent
        if (
            not is_member
            or not cursor.spelling
            or cursor.access_specifier == AccessSpecifier.PRIVATE
        ):
            continue
        name = prefix + re.sub(r"^(?!operator)(\w+)<.*", r"\1", cursor.spelling)
        if cursor.kind == CursorKind.NAMESPACE:
            yield from members(cursor, name + "::")
        elif cursor.kind in (*CLASSES, CursorKind.ENUM_DECL):
            if cursor.is_definition() or cursor.get_definition() is None:
                yield name, declaration(cursor)
                yield from members(cursor, name + "::")
        elif cursor.kind == CursorKind.FIELD_DECL:
            # Designated initialisers must keep the order of the fields.
            yield name, f"field {fields}: {declaration(cursor)}"
            fields += 1
        elif cursor.kind == CursorKind.ENUM_CONSTANT_DECL:
            yield name, f"= {cursor.enum_value}"
        elif is_listed(cursor):
            access = "protected: " if cursor.access_specifier == AccessSpecifier.PROTECTED else ""
            yield name, access + declaration(cursor)


def is_listed(cursor: Cursor) -> bool:
    others = (
        CursorKind.CXX_ACCESS_SPEC_DECL,
        CursorKind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION,
        CursorKind.TEMPLATE_TYPE_PARAMETER,
        CursorKind.TEMPLATE_NON_TYPE_PARAMETER,
    )
    return cursor.kind.is_declaration() and cursor.kind not in others


def cpp(root: Path, llvm: Path) -> Iterator[str]:
    include = root / "compiler/include"
    unit = parse(llvm, include / "graphjit/graphjit.h", "-xc++", "-std=c++20", f"-I{include}")
    found = [
        member
        for space in unit.get_children()
        if space.kind == CursorKind.NAMESPACE and space.spelling == "graphjit"
        for member in members(space, "")
    ]
    public = [
        (name, text)
        for name, text in found
        if not name.startswith(("detail::", "TreeNode::"))
        and not re.search(r"detail::(flat|Located)\b|TreeNode<", text)
    ]
    # A user cannot name the type of such a parameter, but depends on what converts to it.
    arguments = {each for _, text in public for each in re.findall(r"detail::(\w+)", text)}
    constructors = {f"detail::{name}::{name}" for name in arguments}
    for name, text in [*public, *(member for member in found if member[0] in constructors)]:
        yield f"{name}\t{text}"


def c_declarations(unit: Cursor) -> Iterator[str]:
    for cursor in unit.get_children():
        name = cursor.spelling
        if cursor.location.file is None or cursor.location.is_in_system_header:
            continue
        if cursor.kind == CursorKind.STRUCT_DECL:
            for field in cursor.get_children():
                place = field.get_field_offsetof() // 8
                yield f"{name}.{field.spelling}\tat {place}: {field.type.spelling}"
        elif cursor.kind == CursorKind.ENUM_DECL:
            yield from (f"{each.spelling}\t= {each.enum_value}" for each in cursor.get_children())
        elif cursor.kind in (CursorKind.FUNCTION_DECL, CursorKind.TYPEDEF_DECL):
            yield f"{name}\t{declaration(cursor)}"
        elif cursor.kind == CursorKind.MACRO_DEFINITION and name.startswith("GJ_"):
            value = "".join(token.spelling for token in cursor.get_tokens()).removeprefix(name)
            yield f"{name}\t#define {'...' if name == 'GJ_ABI_VERSION' else value}"


def c(root: Path, llvm: Path) -> Iterator[str]:
    yield from c_declarations(parse(llvm, root / "runtime/runtime.h", "-xc"))
    # Each kind of parameter and of result, as the header of a compiled library has it.
    entry = gj.jit(lambda rows, number: (gj.sum(rows) * number, gj.flatnonzero(rows)))
    with tempfile.TemporaryDirectory() as folder:
        gj.compile_library(f"{folder}/libNAME.so", entry.trace(gj.Spec(("n", 3)), 1.0))
        header = parse(llvm, Path(folder) / "NAME.h", "-xc")
        yield from (line for line in c_declarations(header) if line.startswith("NAME_"))
