"""Writes the generated module, its type declarations and the stubs of handlers in JavaScript."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from touba_core.base.diagnostic import listing
from touba_core.base.refs import TypeRef, element_type, optional_type
from touba_core.manifest.handler_code.interface import (
    MODULE_NAME,
    GeneratedModule,
    Interface,
    ToolSignature,
    comment_lines,
)

MODULE_FILE = f"{MODULE_NAME}.mjs"
DECLARATIONS_FILE = f"{MODULE_NAME}.d.mts"

_SCALARS = {
    "builtin:Text": "string",
    "builtin:Boolean": "boolean",
    "builtin:Int": "number",
    "builtin:Float": "number",
    "builtin:Date": "string",
}
# The words that cannot name a variable in a module, and the handler's other parameter.
_NOT_VARIABLES = frozenset(
    {"arguments", "await", "break", "case", "catch", "class", "const", "continue", "debugger", "default"}
    | {"delete", "do", "else", "enum", "eval", "export", "extends", "false", "finally", "for", "function"}
    | {"if", "implements", "import", "in", "instanceof", "interface", "let", "new", "null", "package"}
    | {"private", "protected", "public", "return", "static", "super", "switch", "this", "throw", "true"}
    | {"try", "typeof", "var", "void", "while", "with", "yield", "call"}
)
_MAX_LINE_LENGTH = 80
_IMPORT = re.compile(
    rf"""^import\s*(?:\{{([^}}]*)\}}|\*\s*as\s+\w+)\s*from\s*["'][^"']*/{MODULE_FILE}["']""", re.M
)


def _annotation(type_ref: str | None, interface: Interface) -> str:
    if type_ref is None:
        return "void"
    wrappers, base = TypeRef.parse(type_ref)
    text, inner = _SCALARS.get(base) or interface.names[base], ""
    for wrapper in reversed(wrappers):
        if wrapper == "list":
            text = f"({text})[]" if inner == "optional" else f"{text}[]"
        else:
            text = f"Present<{text}> | null" if inner == "optional" else f"{text} | null"
        inner = wrapper
    return text


def _properties(types: Mapping[str, str], interface: Interface) -> str:
    lines = (f"\n  {name}: {_annotation(type_ref, interface)};" for name, type_ref in types.items())
    return f"{{{''.join(lines)}\n}}"


def module_files(module: GeneratedModule) -> dict[str, str]:
    interface, names = module.interface, module.interface.names
    enums = (ref for ref, shape in interface.types.items() if shape.members)
    values = [
        *(f'export const {names[ref]} = enumeration("{ref}");' for ref in enums),
        *(f'export const {names[ref]} = tool("{ref}");' for ref in interface.tools),
    ]
    return {
        MODULE_FILE: module.filled(f"{MODULE_FILE}.txt", "\n".join(values)),
        DECLARATIONS_FILE: module.filled(f"{DECLARATIONS_FILE}.txt", "\n\n".join(_declarations(interface))),
    }


def _declarations(interface: Interface) -> Iterator[str]:
    for ref, shape in interface.types.items():
        name = interface.names[ref]
        if shape.members:
            yield (
                f"export type {name} = {' | '.join(map(json.dumps, shape.members))};\n"
                f"export declare const {name}: {{ readonly [member in {name}]: member }};"
            )
        else:
            yield f"export interface {name} {_properties(shape.fields, interface)}"
    for ref, tool in interface.tools.items():
        handles = " | ".join(map(json.dumps, tool.secrets)) or "never"
        types = [_properties(tool.takes, interface), _annotation(tool.gives, interface), handles]
        yield f"export declare const {interface.names[ref]}: ToolServer<{', '.join(types)}>;"


def _literal(value: Any, type_ref: str, interface: Interface, indent: str) -> str:
    """The expression for a sample value. A sample that was cut short gives what there is of it."""
    shape, deeper = interface.types.get(type_ref), indent + "  "
    if value is None or optional_type(type_ref):
        return "null"
    if element := element_type(type_ref):
        return _bracketed("[]", [_literal(one, element, interface, deeper) for one in value], indent)
    if shape and not shape.members:
        fields = [
            f"{_key(name)}: {_literal(one, shape.fields[name], interface, deeper)}"
            for name, one in value.items()
        ]
        return _bracketed("{}", fields, indent)
    return json.dumps(value)


def _key(name: str) -> str:
    # Written plainly, this key would set the object's prototype.
    return '["__proto__"]' if name == "__proto__" else name


def _bracketed(brackets: str, parts: list[str], indent: str) -> str:
    opening, closing = brackets[0], brackets[1]
    space = " " if parts and opening == "{" else ""
    line = f"{opening}{space}{', '.join(parts)}{space}{closing}"
    if "\n" not in line and len(f"{indent}return {line};") <= _MAX_LINE_LENGTH:
        return line
    return "".join([opening, *(f"\n{indent}  {part}," for part in parts), f"\n{indent}{closing}"])


def stub(
    interface: Interface,
    ref: str,
    description: str | None,
    sample: object,
    folder: PurePosixPath,
    *,
    is_es_module: bool = True,
) -> str:
    """A handler that returns `sample`. `folder` is the generated module's, relative to the stub's own."""
    name, tool = interface.names[ref], interface.tools[ref]
    pattern = [f"{one}: {one}_" if one.rstrip("_") in _NOT_VARIABLES else one for one in tool.takes]
    # Node reads the path as a URL, and tsc as it is, so no more is escaped than must be.
    path = re.sub(r"[%#?\\\x00-\x1f]", lambda found: quote(found[0]), str(folder / MODULE_FILE))
    module = json.dumps(path if path.startswith("../") else f"./{path}", ensure_ascii=False)
    notes = [
        *comment_lines(description),
        *(f"call.secrets.{handle} is a secret, which must not be in the result." for handle in tool.secrets),
        "TODO: do the work, return its result in place of this sample, and remove `stub: true` below.",
        "If the tool writes, returning says that the write was made. See `touba explain handlers`.",
    ]
    lines = [
        f"{name}.serve(async ({_bracketed('{}', pattern, '') if pattern else '_args'}, call) => {{",
        *(f"  // {note}" for note in notes),
        f"  return {_literal(sample, tool.gives, interface, '  ')};" if tool.gives else "  return;",
        "}, { stub: true });",
    ]
    body = "\n".join(lines)
    if is_es_module:
        note = "// Keep this import first: from here on, nothing that is printed can spoil the reply."
        return f"// @ts-check\n{note}\nimport {{ {name} }} from {module};\n\n{body}\n"
    # A `.js` file may be CommonJS, and only this form of import works in both kinds of module.
    indented = body.replace("\n", "\n  ")
    return f"// @ts-check\nimport({module}).then(({{ {name} }}) => {{\n  {indented}\n}});\n"


def imported_names(handler: str) -> list[str] | None:
    """The names that a handler's text takes from the generated module. None if it does not import that."""
    lists = [re.sub(r"//.*|/\*[\s\S]*?\*/|\btype\s", "", one) for one in _IMPORT.findall(handler)]
    parts = ",".join(lists).split(",")
    return [found[1] for part in parts if (found := re.match(r"\s*(\w+)", part))] if lists else None


def parameter_fault(handler: str, name: str, tool: ToolSignature) -> str | None:
    """Why the function that a handler serves as `name` does not fit the tool, if its text shows that.

    It reads only a plain pattern, as a stub has. The generated module checks any other when it is called.
    """
    start = rf"^[ \t]*(?:await )?{name}\.serve\(\s*(?:async\s*)?(?:function\s*\w*\s*)?\(\s*"
    found = re.search(start + r"\{([\w$\s,:]*)\}", handler, re.MULTILINE)
    taken = [part.partition(":")[0].strip() for part in found[1].split(",")] if found else []
    if extra := [one for one in taken if one and one not in tool.takes]:
        return f"This handler's function takes {listing(extra)}, which `{name}` does not have."
    return None
