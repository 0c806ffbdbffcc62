"""Generates projects of several modules, full of what a refactoring can get wrong.

It extends the verifier's generator. Local names start again in each declaration, so that they collide when
code moves from one to another.
"""

import json
import random
import re
from itertools import count

from tests.authority.analysed import binding
from tests.support import ROOT, project
from tests.verification.soundness.programs import (
    INTS,
    MAYBE,
    USUAL,
    Declarations,
    Node,
    block,
    compound,
    line,
    visible,
)
from touba_core.syntax.formatter.format import format_file
from touba_core.syntax.source_file import parse

# Each may import only those before it.
MODULES = ("shop.model", "shop.tools", "shop.steps", "app")
_CONSTANTS = {
    "Int": (("Zero", "0"), ("Huge", "4503599627370496"), ("Fee", "2")),
    "Float": (("Rate", "0.5"), ("Whole", "3")),
    "Text": (("Label", '"A{B}\\""'),),
    "Boolean": (("IsOpen", "true"),),
    "Kind": (("Usual", "Kind.small"),),
}
_MEMORY_TOOLS = {"Recall": "read", "Note": "write"}
# Their parameters and results widen, are not read, are read twice, or are read only sometimes.
_FUNCTIONS = {
    "Widen": ({"v1": "Float"}, "Float", "give v1 * Huge"),
    "AsFloat": ({"n": "Int"}, "Float", "give n"),
    "Second": ({"v2": "Int", "v1": "Int"}, "Int", "give v1"),
    "Ratio": ({"n": "Int", "v1": "Int"}, "Int", "bind v2 as Int = n // v1\ngive v2 - v1"),
    "Either": ({"v1": "Boolean", "v2": "Int"}, "Boolean", "give v1 or v2 > 1"),
    "Shifted": ({"v1": INTS, "n": "Int"}, INTS, "give [e + n for e in v1]"),
    "Clamp": ({"n": "Int"}, "Int", "if n > Fee\n    give Fee\nelse\n    give n"),
}
# A skill that can be inlined nearly anywhere, which most generated ones cannot.
_SETTLE = """\
human.approve
    with context as n
    into v1
    on rejected
        stop
Pay
Note
    with n as 9 // n
    with who as who
    into v2
give v2 + 1
"""
_HEADER = re.compile(r"(\w+) (\w+)")
_CALLER = re.compile(r"(callable_by \w+ )(\w+)")
_CALLED = re.compile(r"^ +(\w+)$", re.MULTILINE)


class _Program(Declarations):
    def __init__(self, rng):
        super().__init__(rng)
        self._has_item_name = False

    def name(self):
        """One local may have the name of a comprehension's item."""
        if not self._has_item_name and self.chance(0.1):
            self._has_item_name = True
            return "e"
        return super().name()

    def expression(self, type, scope, depth=1):
        if type in _CONSTANTS and self.chance(0.1):
            return Node(type, self.rng.choice(_CONSTANTS[type])[0], [], scope)
        if type == "Int" and depth > 0 and self.chance(0.08):
            parts = [self.expression("Int", scope, 0), self.variable("Int", scope)]
            return Node(type, self.rng.choice(("({0} // {1})", "({0} % {1})", "({1} * Huge)")), parts, scope)
        return super().expression(type, scope, depth)

    def constant(self, type, scope):
        if self.chance(0.25 if type == "Float" else 0.05):
            return Node(type, self.rng.choice(_CONSTANTS[type])[0], [], scope)
        return super().constant(type, scope)

    def _statement(self, scope, depth):
        if self.chance(0.55):
            return super()._statement(scope, depth)
        weights = {self._typed_bind: 2, self._bind_used_later: 3, self._function_call: 3}
        if self.kind != "function":
            weights |= {self._show: 2, self._bare_call: 2.5, self._memory_call: 1, self._skill_call: 2}
        if self.kind == "strategy":
            weights[self._open_agent] = 1
        return self.weighted(weights)(scope, depth)

    def _typed_bind(self, scope, depth):
        """The declared type is not the value's own."""
        name, number = self.name(), self.expression("Int", scope)
        type, form = self.rng.choice([("Float", "{0}"), ("Float", "{0}"), (INTS, "[]"), (MAYBE, "some({0})")])
        return [line(f"bind {name} as {type} = {form}", number)], visible(**{name: type})

    def _bind_used_later(self, scope, depth):
        """Another statement comes between a value, which may fail, and its use."""
        name, value = self.name(), self.expression("Int", scope, 2)
        between, names = self._statement(scope, 0)
        other = self.name()
        form = self.rng.choice(("{0} * 2", "5 - {0}", "{0} + {0}", "sum([e + {0} for e in [1, 2]])"))
        lines = [line(f"bind {name} as Int = {{0}}", value), *between]
        lines.append(line(f"bind {other} as Int = {form}", name))
        return lines, names + visible(**{name: "Int", other: "Int"})

    def _function_call(self, scope, depth):
        name = self.rng.choice(list(_FUNCTIONS))
        (parameters, output, _), into = _FUNCTIONS[name], self.name()
        arguments = [
            line(f"with {key} as {{0}}", self.expression("Int" if type == "Float" else type, scope))
            for key, type in parameters.items()
        ]
        self.rng.shuffle(arguments)
        found = [compound("call", "{0}", name, block(*arguments, line(f"into {into}")))]
        if output != INTS and self.kind != "function":
            found += self._shown(f"text({into})")
        # `Declarations` takes the result of each statement tagged `call` for an `Int`.
        found[0].tag = "call" if output == "Int" else "other call"
        return found, visible(**{into: output})

    def _shown(self, text):
        return [compound("show", "show", block(line("with message as {0}", text)))]

    def _show(self, scope, depth):
        type = self.weighted({"Int": 3, "Float": 2, "Text": 1})
        return self._shown(f"text({self.expression(type, scope)})"), ()

    def _bare_call(self, scope, depth):
        """`Tally` takes `k`, which `Relay` hands on without ever naming it in its body."""
        skills = [name for name, kind in self.declared.items() if kind == "skill"]
        if self.chance(0.5):
            return [line(self.rng.choice(["Pay", "Log", *skills]))], ()
        return self._with_k(line(self.rng.choice(("Tally", "Relay"))), scope)

    def _open_agent(self, scope, depth):
        return self._with_k(line("Watcher"), scope)

    def _with_k(self, call, scope):
        if ("k", "Int") in scope:
            return [call], ()
        bind = line("bind k as Int = {0}", self.expression("Int", scope))
        if self.chance(0.15):
            # The runtime also passes a local whose block has ended.
            return [compound("if", "if {0}", self.expression("Boolean", scope), block(bind)), call], ()
        return [bind, call], visible(k="Int")

    def _memory_call(self, scope, depth):
        return self.call(self.rng.choice(list(_MEMORY_TOOLS)), scope)

    def _skill_call(self, scope, depth):
        return self.call("Settle", scope)

    def _callable(self, kind, name, parameters=USUAL):
        self._numbers, self._has_item_name = count(1), False
        declaration = super()._callable(kind, name, parameters)
        if kind == "skill" and self.chance(0.15):
            # A body that runs off its end gives the last value that a statement made.
            next(one for one in declaration.walk() if one.tag == "do").parts[0].parts.pop()
        return declaration


def _declaration(header, parameters, output, *clauses):
    takes = ", ".join(f"{name} as {type}" for name, type in parameters.items())
    lines = ['description "It is."', f"takes {takes}", f"gives {output}", *"\n".join(clauses).splitlines()]
    return header + "".join(f"\n    {one}" for one in lines) + "\n"


def _do(body):
    return "do" + "".join(f"\n    {one}" for one in body.splitlines())


def _extras(strategies):
    """The declarations that the statements of `_Program` may name."""
    for type, constants in _CONSTANTS.items():
        yield from (f"define {name} as {type} = {value}\n" for name, value in constants)
    yield "memory Ledger\n"
    for name, access in _MEMORY_TOOLS.items():
        clauses = f"requires memory_{access}", f"uses memory Ledger {access}"
        yield _declaration(f"tool {name}", USUAL, "Int", *clauses)
    yield _declaration("tool Tally", {"k": "Int"}, "Int")
    for name, (parameters, output, body) in _FUNCTIONS.items():
        yield _declaration(f"function {name}", parameters, output, _do(body))
    yield _declaration("skill Relay", {"k": "Int"}, "Int", "uses Tally", _do("Tally\ngive 1"))
    yield _declaration(
        "skill Settle", USUAL, "Int", "uses Note", "uses Pay", "memory Ledger write", _do(_SETTLE)
    )
    callers = "".join(f"    callable_by strategy {name}\n" for name in strategies)
    yield f'agent Watcher\n    responsibility "Watch."\n    uses Tally\n    uses Log\n{callers}'


def _tidied(text):
    """Puts the `uses` lines where people write them, with the memory scopes that the calls need."""
    if not text.startswith(("skill", "strategy")):
        return text
    uses = re.findall(r"^    uses (\w+)\n", text, re.MULTILINE)
    lines = [f"uses {name}" for name in uses if name not in (*_FUNCTIONS, "Compute")]
    lines += [f"memory Ledger {access}" for name, access in _MEMORY_TOOLS.items() if name in uses]
    text = re.sub(r"^    uses \w+\n", "", text, flags=re.MULTILINE)
    return text.replace("    do\n", "".join(f"    {one}\n" for one in lines) + "    do\n", 1)


def _named(text, names):
    """The declarations that one needs in scope. A `callable_by` line can qualify its name instead."""
    words = re.findall(r"\b[A-Z]\w*", _CALLER.sub("", text.partition(" ")[2].partition("\n")[2] or text))
    return [word for word in dict.fromkeys(words) if word in names]


def _placed(rng, declarations):
    """Gives each declaration a module, no earlier than those that it names."""
    usual = {"enum": 0, "type": 0, "define": 0, "memory": 0, "tool": 1, "function": 2, "skill": 2, "agent": 2}
    scatter, levels = rng.choice((0.1, 0.3, 0.7)), {}

    def level(name):
        if name not in levels:
            text = declarations[name]
            needs = _named(text, declarations)
            own = usual.get(text.split()[0], 3)
            # Recursion is an error in an imported module.
            if name in _CALLED.findall(text) or rng.random() < scatter / 2:
                own = 3
            levels[name] = max([own, *(level(one) for one in needs if one != name)])
        return levels[name]

    return {name: MODULES[level(name)] for name in declarations}


def _commented(rng, text, numbers):
    lines = []
    for one in text.splitlines():
        if rng.random() < 0.06:
            lines.append(f"{one[: len(one) - len(one.lstrip())]}# Above {next(numbers)}, café.")
        lines.append(f"{one}  # Beside {next(numbers)}." if rng.random() < 0.04 else one)
    return "\n".join(lines) + "\n"


def _formatted(text):
    for edit in reversed(format_file(parse(text)).changes):
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text


def _module_text(module, limits, declarations, homes):
    def caller(found):
        home = homes[found[2]]
        return found[0] if home == module else f"{found[1]}{home}.{found[2]}"

    own = [text for name, text in declarations.items() if homes[name] == module]
    needed = dict.fromkeys(name for text in own for name in _named(text, homes) if homes[name] != module)
    imports = {}
    for name in needed:
        imports.setdefault((declarations[name].split()[0].replace("enum", "type"), homes[name]), []).append(
            name
        )
    lines = "".join(
        f"import {kind} {', '.join(names)} from {home}\n" for (kind, home), names in imports.items()
    )
    parts = [f"module {module}\n", lines, limits, *(_CALLER.sub(caller, text) for text in own)]
    return "\n".join(filter(None, parts))


def _attempt(rng):
    program = _Program(rng).program()
    texts = [_tidied(str(one)) for one in program.declarations]
    limits = texts.pop(0) if texts[0].startswith("limits") else ""
    if not limits and rng.random() < 0.3:
        limits = f"limits run\n    max_tool_calls as {rng.randint(2, 8)}\n"
    watching = [_HEADER.match(text)[2] for text in texts if "uses Watcher" in text]
    written = {_HEADER.match(text)[2]: text for text in texts}
    declarations = {_HEADER.match(text)[2]: text for text in _extras(watching)} | written
    # Of the extras, only those that something names are kept.
    kept = list(written)
    for name in kept:
        kept += [one for one in _named(declarations[name], declarations) if one not in kept]
    declarations = {name: text for name, text in declarations.items() if name in kept}
    homes = _placed(rng, declarations)
    modules = [one for one in MODULES if one in homes.values()]
    limited, numbers, line_end = rng.choice(modules), count(1), rng.choice(("\n", "\n", "\n", "\r\n"))
    files = {}
    for module in modules:
        text = _module_text(module, limits if module == limited else "", declarations, homes)
        text = _formatted(_commented(rng, text, numbers))
        files[f"src/{module.replace('.', '/')}.tb"] = text.replace("\n", line_end)
    return files, _host_files(rng, program, homes)


def _host_files(rng, program, homes):
    bindings = {ref.partition("/")[2]: one for ref, one in program.manifest["bindings"].items()}
    bindings["Tally"] = binding()
    for name, access in _MEMORY_TOOLS.items():
        memories = [{"ref": f"memory:{homes.get('Ledger')}/Ledger", "access": access}]
        bindings[name] = binding(grants=[f"memory_{access}"], memories=memories)
    manifest = program.manifest | {
        "bindings": {f"tool:{homes[name]}/{name}": one for name, one in bindings.items() if name in homes}
    }
    rule = {"name": "Few payments", "tool": f"tool:{homes['Pay']}/Pay", "max_calls": 1000}
    settings = {"language": "python", "sdk": "touba-sdk", "artifact_layout": "touba-artifacts-v1"}
    if rng.random() < 0.6:
        settings["entry"] = "strategy:app/Main"
    files = {
        "touba.manifest.json": {"manifest_version": "touba-manifest-v1", **manifest},
        "touba.rules.json": {"rules_version": "touba-rules-v1", "rules": [rule]},
        "touba.project.json": {"project_version": "touba-project-v1", **settings},
    }
    return {name: json.dumps(value, indent=2) + "\n" for name, value in files.items()}


def generated(seed):
    """The files of a project, by relative path. An attempt that does not check is dropped."""
    for attempt in range(100):
        sources, host_files = _attempt(random.Random(f"project {seed} {attempt}"))
        snapshot = project("".join(f"# file: {name}\n{text}" for name, text in sources.items())).snapshot
        if not any(snapshot.program(ROOT / name).errors for name in sources):
            return sources | host_files
    raise AssertionError(f"The seed {seed} gives no valid project.")
