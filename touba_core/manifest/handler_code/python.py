"""Writes the generated module and the stubs of handlers in Python, for version 3.8 and later."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from touba_core.base.diagnostic import listing
from touba_core.base.refs import TypeRef, element_type, optional_type
from touba_core.manifest.handler_code.interface import (
    MODULE_NAME,
    GeneratedModule,
    Interface,
    Shape,
    ToolSignature,
    comment_lines,
)

MODULE_FILE = f"{MODULE_NAME}.py"

_SCALARS = {
    "builtin:Text": "str",
    "builtin:Boolean": "bool",
    "builtin:Int": "int",
    "builtin:Float": "float",
    "builtin:Date": "datetime.date",
}
# Written out, since the `keyword` module would make the output depend on the Python that runs `touba`.
_KEYWORDS = frozenset(
    {"and", "as", "assert", "async", "await", "break", "class", "continue", "def", "del", "elif", "else"}
    | {"except", "finally", "for", "from", "global", "if", "import", "in", "is", "lambda", "nonlocal", "not"}
    | {"or", "pass", "raise", "return", "try", "while", "with", "yield", "self"}
)
_NOT_PARAMETERS = _KEYWORDS | {"call", "datetime"}
_CONSTANTS = ("None", "True", "False")
_MAX_LINE_LENGTH = 100
_IMPORT = re.compile(rf"^from {MODULE_NAME} import (?:\(([^)]*)\)|(.*))", re.MULTILINE)


def identifier(name: str, *, is_parameter: bool = False) -> str:
    """The Python name of a field or parameter. It depends on no other name, and no two names share one."""
    if name.startswith("__"):
        # Python mangles such a name in a class.
        return f"Field{name}"
    return f"{name}_" if name.rstrip("_") in (_NOT_PARAMETERS if is_parameter else _KEYWORDS) else name


def member_name(name: str) -> str:
    """The Python name of an enum's member. Capitals keep it clear of keywords and of the methods of `str`."""
    if name.startswith("_"):
        return f"Member{name}"
    return name.upper() if name.islower() else name


def _annotation(type_ref: str | None, interface: Interface) -> str:
    if type_ref is None:
        return "None"
    wrappers, base = TypeRef.parse(type_ref)
    text, inner = _SCALARS.get(base) or interface.names[base], ""
    for wrapper in reversed(wrappers):
        if wrapper == "list":
            text = f"list[{text}]"
        else:
            text = f"Present[{text}] | None" if inner == "optional" else f"{text} | None"
        inner = wrapper
    return text


def _annotated(types: Mapping[str, str], interface: Interface, *, is_parameter: bool = False) -> list[str]:
    return [
        f"{identifier(name, is_parameter=is_parameter)}: {_annotation(type_ref, interface)}"
        for name, type_ref in types.items()
    ]


def _keyword_only(parameters: list[str]) -> str:
    # Otherwise a change in the order of the fields would silently swap two values in a handler.
    return "".join(f", {one}" for one in ["*", *parameters]) if parameters else ""


def _tuple(names: Iterable[str]) -> str:
    quoted = list(map(json.dumps, names))
    return f"({', '.join(quoted)}{',' if len(quoted) == 1 else ''})"


def module_files(module: GeneratedModule) -> dict[str, str]:
    interface, names = module.interface, module.interface.names
    blocks = [
        *(_type(names[ref], shape, interface) for ref, shape in interface.types.items()),
        *(_tool(ref, tool, interface) for ref, tool in interface.tools.items()),
        [
            "_CLASSES: dict[str, typing.Any] = {",
            *(f'    "{ref}": {names[ref]},' for ref in interface.types),
            "}",
        ],
    ]
    return {MODULE_FILE: module.filled(f"{MODULE_FILE}.txt", "\n\n\n".join(map("\n".join, blocks)))}


def _type(name: str, shape: Shape, interface: Interface) -> Iterator[str]:
    if shape.members:
        yield f"class {name}(_Enum):"
        yield from (f'    {member_name(member)} = "{member}"' for member in dict.fromkeys(shape.members))
        return
    # No field is declared in the class's body, where one named `str` or `list` would hide that type.
    slots = list(map(identifier, shape.fields))
    yield f"class {name}(_Record):"
    yield f"    __slots__ = {_tuple(slots)}"
    if slots:
        yield f"\n    def __init__(self{_keyword_only(_annotated(shape.fields, interface))}) -> None:"
        yield from (f"        self.{slot} = {slot}" for slot in slots)


def _tool(ref: str, tool: ToolSignature, interface: Interface) -> Iterator[str]:
    name, result = interface.names[ref], _annotation(tool.gives, interface)
    parameters = _keyword_only(_annotated(tool.takes, interface, is_parameter=True))
    handles = [handle for handle in tool.secrets if handle not in _CONSTANTS]
    if handles:
        yield f"class _SecretsOf{name}(_Secrets):"
        yield from (f"    {handle}: str" for handle in handles)
        yield "\n"
    yield f"class _HandlerOf{name}(typing.Protocol):"
    yield f"    def __call__(self, call: {name}, /{parameters}) -> {result} | typing.Awaitable[{result}]: ..."
    yield "\n"
    yield f"class {name}(ToolCall):"
    yield f'    _ref = "{ref}"'
    yield f"    _parameters = {_tuple(identifier(one, is_parameter=True) for one in tool.takes)}"
    if handles:
        yield f"    secrets: _SecretsOf{name}"
    yield "\n    @classmethod"
    yield f"    def serve(cls, handler: _HandlerOf{name}, *, stub: bool = False) -> None:"
    yield "        _serve(cls, handler, stub)"


def _literal(value: Any, type_ref: str, interface: Interface, indent: str) -> str:
    """The expression for a sample value. A sample that was cut short gives what there is of it."""
    shape, deeper = interface.types.get(type_ref), indent + "    "
    if value is None or optional_type(type_ref):
        return "None"
    if element := element_type(type_ref):
        return _bracketed("[", [_literal(one, element, interface, deeper) for one in value], "]", indent)
    if shape and shape.members:
        return f"{interface.names[type_ref]}.{member_name(value)}"
    if shape:
        fields = [
            f"{identifier(name)}={_literal(one, shape.fields[name], interface, deeper)}"
            for name, one in value.items()
        ]
        return _bracketed(f"{interface.names[type_ref]}(", fields, ")", indent)
    if type_ref == "builtin:Date":
        return f"datetime.date({', '.join(str(int(part)) for part in value.split('-'))})"
    return json.dumps(value) if isinstance(value, str) else repr(value)


def _bracketed(opening: str, parts: list[str], closing: str, indent: str) -> str:
    line = f"{opening}{', '.join(parts)}{closing}"
    if "\n" not in line and len(f"{indent}return {line}") <= _MAX_LINE_LENGTH:
        return line
    return "".join([opening, *(f"\n{indent}    {part}," for part in parts), f"\n{indent}{closing}"])


def stub(
    interface: Interface, ref: str, description: str | None, sample: object, folder: PurePosixPath
) -> str:
    """A handler that returns `sample`. `folder` is the generated module's, relative to the stub's own."""
    name, tool = interface.names[ref], interface.tools[ref]
    parameters = [f"call: {name}", *_annotated(tool.takes, interface, is_parameter=True)]
    header = _bracketed("def handle(", parameters, f") -> {_annotation(tool.gives, interface)}:", "")
    result = _literal(sample, tool.gives, interface, "    ") if tool.gives else "None"
    words = set(re.findall(r"(?<![\w.])\w+(?![\w=]|: )", f"{header} {result}"))
    imported = sorted(words & {*interface.names.values(), "Present"})
    ups = folder.parts.count("..")
    place = f"Path(__file__).resolve().parents[{ups}]"
    place += "".join(f" / {json.dumps(part, ensure_ascii=False)}" for part in folder.parts[ups:])
    notes = [
        *comment_lines(description),
        *(f"call.secrets.{handle} is a secret, which must not be in the result." for handle in tool.secrets),
        "TODO: do the work, return its result in place of this sample, and remove `stub=True` below.",
        "If the tool writes, returning says that the write was made. See `touba explain handlers`.",
    ]
    lines = [
        # Before 3.10, Python cannot evaluate such an annotation.
        *(["from __future__ import annotations\n"] if re.search(r"[|\[]", header) else []),
        *(["import datetime"] if "datetime" in words else []),
        "import sys",
        "from pathlib import Path as _Path\n" if "Path" in imported else "from pathlib import Path\n",
        f"sys.path.insert(0, str({'_' if 'Path' in imported else ''}{place}))",
        f"from {MODULE_NAME} import {', '.join(imported)}\n\n",
        header,
        *(f"    # {note}" for note in notes),
        f"    return {result}\n\n",
        'if __name__ == "__main__":',
        f"    {name}.serve(handle, stub=True)\n",
    ]
    return "\n".join(lines)


def imported_names(handler: str) -> list[str] | None:
    """The names that a handler's text takes from the generated module. None if it does not import that."""
    lists = [re.sub("#.*", "", one or other) for one, other in _IMPORT.findall(handler)]
    if not lists:
        return [] if re.search(rf"^import {MODULE_NAME}\b", handler, re.MULTILINE) else None
    return [found[1] for part in ",".join(lists).split(",") if (found := re.match(r"\s*(\w+)", part))]


def parameter_fault(handler: str, name: str, tool: ToolSignature) -> str | None:
    """Why the function that a handler serves as `name` does not fit the tool, if its text shows that."""
    if (declared := _served_parameters(handler, name)) is None:
        return None
    wanted = [identifier(one, is_parameter=True) for one in tool.takes]
    positional = [*declared.posonlyargs, *declared.args]
    required = positional[: len(positional) - len(declared.defaults)][1:]
    required += (
        one for one, default in zip(declared.kwonlyargs, declared.kw_defaults, strict=True) if not default
    )
    if extra := [one.arg for one in required if one.arg not in wanted]:
        return f"This handler's function takes {listing(extra)}, which `{name}` does not have."
    taken = {one.arg for one in (*declared.args, *declared.kwonlyargs)}
    if not declared.kwarg and (missing := [one for one in wanted if one not in taken]):
        return f"This handler's function does not take {listing(missing)}, which `{name}` has."
    return None


# A handler's text seldom changes between two keystrokes in a source.
@lru_cache(maxsize=1024)
def _served_parameters(handler: str, name: str) -> ast.arguments | None:
    """The parameters of the function given to `name.serve`. None if only running the script could tell."""
    try:
        with warnings.catch_warnings(action="ignore"):
            script = ast.parse(handler)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    served, assigned = set[str](), set[str]()
    for node in ast.walk(script):
        match node:
            case ast.Call(ast.Attribute(ast.Name(owner), "serve"), [ast.Name(function), *_]) if owner == name:
                served.add(function)
            case ast.Name(variable, ast.Store()):
                assigned.add(variable)
    functions = (one for one in script.body if isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef))
    found = [one for one in functions if one.name in served - assigned]
    return found[0].args if len(found) == 1 and not found[0].decorator_list else None
