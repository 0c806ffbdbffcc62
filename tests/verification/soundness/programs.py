"""Generates small valid programs with their manifests, as trees that can be mutated.

Constants are near zero, as the rehearsals' values are, so that random runs land on both sides of each test.
"""

import json
import random
import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from textwrap import indent

from tests.authority.analysed import binding, manifest
from tests.support import project
from touba_core.air.digest import render
from touba_core.authority.analysis import Analysis
from touba_core.compiler.linker import compile_program
from touba_core.scenarios.playing import ScenarioSetup
from touba_core.verification.results import Target

INTS, ITEMS, MAYBE = "List of Int", "List of Item", "Optional of Int"
KINDS = ("small", "large", "other")
ROLES = ("clerk", "controller")
FAMILIES = ("authority", "business", "handler", "provider")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
FIELDS = {
    "Item": {"cents": "Int", "who": "Text", "kind": "Kind"},
    "Batch": {"items": ITEMS, "tip": MAYBE},
}
# Every body takes these, so that a fallback finds its arguments by name.
USUAL = {"n": "Int", "who": "Text"}
TOOLS = {
    "Read": ({"n": "Int"}, "Int"),
    "Load": ({"n": "Int"}, "Item"),
    "Pay": (USUAL, "Int"),
    "Send": ({"item": "Item"}, "Int"),
    "Log": ({"n": "Int"}, "Int"),
}
WRITES = ("Pay", "Send", "Log")
_INPUTS = {"m": "Int", "x": "Float", "flag": "Boolean", "item": "Item", "ns": INTS, "batch": "Batch"}
_CALLEE = re.compile(r"^ +(?:parallel |fallback )?([A-Z]\w*)$", re.MULTILINE)


@dataclass
class Node:
    """A piece of source: a format string and its parts. An expression's tag is its type."""

    tag: str
    form: str
    parts: list = field(default_factory=list)
    # The names and types that an expression can see.
    scope: tuple = ()

    def __str__(self):
        if self.tag == "block":
            return indent("".join(map(str, self.parts)), "    ")
        text = self.form.format(*self.parts)
        if self.tag in ("skill", "strategy"):
            text += "".join(f"    uses {name}\n" for name in dict.fromkeys(_CALLEE.findall(text)))
        return text

    def walk(self):
        yield self
        for part in self.parts:
            if isinstance(part, Node):
                yield from part.walk()


def block(*lines):
    return Node("block", "", [one for one in lines if one])


def line(form, *parts, tag="line"):
    return Node(tag, form + "\n", list(parts))


def compound(tag, head, *parts):
    """A first line with a block under it, which is the last part."""
    return Node(tag, f"{head}\n{{{len(parts) - 1}}}", list(parts))


def takes(parameters):
    return "takes " + ", ".join(f"{name} as {type}" for name, type in parameters.items())


def visible(**names):
    """The names with their types, each followed by its fields."""
    return tuple(
        pair
        for name, type in names.items()
        for pair in ((name, type), *((f"{name}.{key}", its) for key, its in FIELDS.get(type, {}).items()))
    )


class InvalidProgramError(Exception):
    """A program does not compile."""


def analysis_of(source, manifest=None):
    loaded = project(source)
    if errors := [f"{loaded.show(one.span)} {one.message}" for one in loaded.program.errors]:
        raise InvalidProgramError("\n".join([*errors, source]))
    return Analysis(compile_program(loaded.program), manifest)


@dataclass
class Program:
    declarations: list[Node]
    manifest: dict
    entry: str
    inputs: dict[str, str]

    @cached_property
    def source(self):
        return "module app\n" + "".join(map(str, self.declarations))

    @cached_property
    def target(self):
        analysis = analysis_of(self.source, manifest(**self.manifest))
        return Target(analysis, self.entry, Path("app.tb"), Path("touba.manifest.json"))

    @cached_property
    def setup(self):
        text = json.dumps({"manifest_version": "touba-manifest-v1", **self.manifest})
        return ScenarioSetup(render(self.target.analysis.document), text, seconds=3600)

    def setup_for(self, scenario):
        """A witness of a change leaves the manifest out if that refuses its run."""
        return self.setup if "manifest" in scenario else self.setup._replace(manifest=None)

    def __str__(self):
        usual = binding()
        bindings = {
            ref: {key: value for key, value in one.items() if usual.get(key) != value}
            for ref, one in self.manifest["bindings"].items()
        }
        return f"{self.source}# {self.entry}\n# {json.dumps(self.manifest | {'bindings': bindings})}"


class Expressions:
    """Writes expressions. Text literals are in capitals, so that the oracle can tell them from values."""

    def __init__(self, rng):
        self.rng = rng

    def chance(self, probability):
        return self.rng.random() < probability

    def weighted(self, weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def variable(self, type, scope):
        """The latest names are the likeliest, so that values flow on."""
        names = [name for name, its in scope if its == type]
        if not names:
            return None
        return Node(type, "{0}", self.rng.choices(names, range(1, len(names) + 1)), scope)

    def number(self, low=0, high=5):
        return Node("number", "{0}", [self.rng.randint(low, high)])

    def expression(self, type, scope, depth=1):
        is_leaf = depth <= 0 or self.chance(0.1 if type == "Boolean" else 0.45)
        if is_leaf and self.chance(0.85) and (found := self.variable(type, scope)):
            return found
        if is_leaf and type in ("Int", "Float", "Text"):
            return self.constant(type, scope)
        write = {
            "Int": self._int,
            "Float": self._float,
            "Text": self._text,
            "Boolean": self._boolean,
            "Kind": lambda *_: ("Kind.{0}", self.rng.choice(KINDS)),
            "Item": self._item,
            INTS: self._ints,
            ITEMS: self._items,
            MAYBE: self._optional,
        }[type]
        form, *parts = write(lambda inner, more=(): self.expression(inner, scope + more, depth - 1), scope)
        return Node(type, form, parts, scope)

    def constant(self, type, scope):
        if type == "Int":
            form = self.weighted({"{0}": 6, "(0 - {0})": 1, "Limit": 1})
            return Node(type, form, [] if form == "Limit" else [self.number()], scope)
        choices = ("0.1", "0.5", "1.5", "3.0") if type == "Float" else ('"A"', '"B"', '"AB"')
        return Node(type, self.rng.choice(choices), [], scope)

    def _int(self, part, scope):
        match self.weighted({"add": 5, "scale": 1, "divide": 5, "sum": 2, "nonlinear": 0.4}):
            case "add":
                return "({0} {1} {2})", part("Int"), self.rng.choice("+-"), part("Int")
            case "scale":
                return "({0} {1} {2})", part("Int"), "*", self.number(2, 3)
            case "divide":
                divisor = Node("Int", self.weighted({"{0}": 5, "(0 - {0})": 1}), [self.number(2, 4)], scope)
                return "({0} {1} {2})", part("Int"), self.rng.choice(("//", "%")), divisor
            case "sum":
                return "sum({0})", self.expression(INTS, scope, self.rng.randint(0, 1))
        return "({0} {1} {2})", part("Int"), self.rng.choice(("*", "//", "%")), self.variable("Int", scope)

    def _float(self, part, scope):
        if self.chance(0.3):
            return "({0} / {1})", part("Int"), self.number(2, 4)
        return "({0} {1} {2})", part("Float"), self.rng.choice("+-*/"), self.constant("Float", scope)

    def _text(self, part, scope):
        match self.weighted({"template": 3, "concat": 1, "text": 3, "join": 1}):
            case "template":
                return 'f"T{{{0}}}"', part("Text")
            case "concat":
                return "({0} ++ {1})", part("Text"), part("Text")
            case "text":
                return "text({0})", part(self.weighted({"Int": 5, "Kind": 1, "Float": 1}))
        return self.listing(part(INTS))

    def listing(self, numbers):
        """A text with one `J` or `S` for each number."""
        return 'f"J{{join([text(e) for e in {0}], "S")}}"', numbers

    def _boolean(self, part, scope):
        rng = self.rng
        compare = rng.choice(COMPARISONS)
        match self.weighted({"bound": 9, "ints": 2, "floats": 1, "equal": 2, "undone": 1.5, "logic": 3}):
            case "bound":
                return "({0} {1} {2})", part("Int"), compare, self.constant("Int", scope)
            case "ints":
                return "({0} {1} {2})", part("Int"), compare, part("Int")
            case "floats":
                return "({0} {1} {2})", self.expression("Float", scope), compare, part("Float")
            case "equal":
                type = rng.choice(("Text", "Kind"))
                return "({0} {1} {2})", part(type), rng.choice(("==", "!=")), part(type)
            case "undone":
                # Whether an operation can be undone depends on how it rounds.
                value, size = self.variable("Int", scope), self.number(2, 4)
                form = rng.choice(("({0} // {1} * {1})", "({0} + 0.1 - 0.1)", "({0} / 10 * 0.3 / 0.3 * 10)"))
                return "({0} {1} {2})", Node("undone", form, [value, size]), compare, value
        if self.chance(0.2):
            return "(not {0})", part("Boolean")
        return "({0} {1} {2})", part("Boolean"), rng.choice(("and", "or")), part("Boolean")

    def _item(self, part, scope):
        cents = Node("Int", "({0} {1} {2})", [part("Int"), self.rng.choice("+%"), self.number(2, 4)], scope)
        if base := self.variable("Item", scope):
            return "(copy {0} {{cents as {1}}})", base, cents
        return "(record Item {{cents as {0}, who as {1}, kind as {2}}})", cents, part("Text"), part("Kind")

    def _ints(self, part, scope):
        if not any(type in (INTS, ITEMS) for _, type in scope) or self.chance(0.2):
            if self.chance(0.5):
                return "[{0}, {1}]", part("Int"), part("Int")
            return "[{0}, {1}, {2}]", part("Int"), part("Int"), part("Int")
        source = self.variable(ITEMS, scope) if self.chance(0.5) else None
        source = source or self.variable(INTS, scope) or self.variable(ITEMS, scope)
        if source.tag == INTS and self.chance(0.3):
            return ("sort({0})", source) if self.chance(0.5) else ("concat({0}, [{1}])", source, part("Int"))
        item = visible(e=source.tag.removeprefix("List of "))
        scope = tuple(pair for pair in scope if pair[0].split(".")[0] != "e")
        value = self.expression("Int", scope + item if self.chance(0.3) else item, self.rng.randint(0, 1))
        if self.chance(0.3):
            return "[{0} for e in {1}]", value, source
        return "[{0} for e in {1} if {2}]", value, source, self._filter(item, scope)

    def _filter(self, item, scope):
        bound = self.variable("Int", scope) if self.chance(0.4) else None
        parts = [self.variable("Int", item), self.rng.choice(COMPARISONS), bound or self.number()]
        return Node("Boolean", "({0} {1} {2})", parts, scope + item)

    def _items(self, part, scope):
        if source := self.variable(ITEMS, scope):
            return "[e for e in {0} if {1}]", source, self._filter(visible(e="Item"), scope)
        return "[{0}, {1}]", part("Item"), part("Item")

    def _optional(self, part, scope):
        return ("some({0})", part("Int")) if self.chance(0.7) else ("none(Int)",)


class _Bodies(Expressions):
    """Writes statements. Each method gives some, and the names that they add to the scope."""

    def __init__(self, rng):
        super().__init__(rng)
        self._numbers = count(1)
        self.kind = "function"
        # The kinds of the declarations so far, by name.
        self.declared = {}
        self._uncalled = []

    def name(self):
        return f"v{next(self._numbers)}"

    def declare(self, name, kind):
        self.declared[name] = kind
        self._uncalled.append(name)

    def statements(self, scope, size, depth, *, ends=False):
        found = []
        for _ in range(size):
            more, names = self._statement(scope, depth)
            found, scope = found + more, scope + names
        return block(*found, ends and self._ending(scope, may_stop=depth < 2))

    def _ending(self, scope, *, may_stop):
        if may_stop and self.chance(0.3):
            return line("stop")
        return line("give {0}", self.expression("Int", scope), tag="give")

    def _statement(self, scope, depth):
        weights = {self._bind: 1.5}
        if self._callees():
            weights[self._call] = 8 if set(self._uncalled) & set(self._callees()) else 1
        if depth:
            weights |= {self._if: 4, self._present: 0.6, self._for: 2, self._while: 0.4}
            weights[self._match] = 1.5 if self.variable("Kind", scope) else 0.1
        if self.kind != "function":
            weights |= {self._read: 2, self._write: 3, self._approved_write: 4, self._ask: 0.5}
            weights |= {self._approve: 1, self._parallel: 1.2, self._approved_batch: 0.8}
        return self.weighted(weights)(scope, depth)

    def _callees(self):
        allowed = {"function": ("function",), "skill": ("function", "skill", "strategy")}.get(self.kind)
        return [name for name, kind in self.declared.items() if allowed is None or kind in allowed]

    def _callee(self):
        name = self.rng.choice([one for one in self._callees() if one in self._uncalled] or self._callees())
        self._uncalled = [one for one in self._uncalled if one != name]
        return name

    def _arguments(self, name, scope, given):
        parameters = TOOLS.get(name, (USUAL,))[0]
        values = {key: given.get(key) or self.expression(type, scope) for key, type in parameters.items()}
        return [line(f"with {key} as {{0}}", value, tag="argument") for key, value in values.items()]

    def call(self, name, scope, **given):
        into, output = self.name(), TOOLS.get(name, (None, "Int"))[1]
        clauses = block(*self._arguments(name, scope, given), line(f"into {into}"))
        return [compound("call", "{0}", name, clauses)], visible(**{into: output})

    def _call(self, scope, depth):
        return self.call(self._callee(), scope)

    def _read(self, scope, depth):
        return self.call(self.rng.choice(("Read", "Read", "Load")), scope)

    def _write(self, scope, depth):
        has_item = self.variable("Item", scope) is not None
        return self.call(self.weighted({"Pay": 4, "Log": 1, "Send": 2 * has_item}), scope)

    def _bind(self, scope, depth, type=None):
        type = type or self.weighted({"Int": 5, "Float": 1, "Text": 1, "Item": 1, INTS: 2, MAYBE: 1})
        name = self.name()
        bind = line(f"bind {name} as {type} = {{0}}", self.expression(type, scope, 2), tag="bind")
        return [bind], visible(**{name: type})

    def _ask(self, scope, depth):
        name = self.name()
        clauses = block(line("with prompt as {0}", self.expression("Text", scope)), line(f"into {name}"))
        return [compound("ask", "ask", clauses)], visible(**{name: "Text"})

    def _inner(self, scope, depth, ending=0.25):
        return self.statements(scope, self.weighted({1: 3, 2: 1}), depth - 1, ends=self.chance(ending))

    def _if(self, scope, depth):
        condition, then = self.expression("Boolean", scope, 2), self._inner(scope, depth)
        if self.chance(0.6):
            return [compound("if", "if {0}", condition, then)], ()
        return [Node("if", "if {0}\n{1}else\n{2}", [condition, then, self._inner(scope, depth, 0)])], ()

    def _match(self, scope, depth):
        cases = (
            compound("case", f"case Kind.{kind}", self.statements(scope, 1, 0, ends=is_last))
            for kind, is_last in zip(self.rng.sample(KINDS, 3), (False, False, self.chance(0.4)), strict=True)
        )
        return [compound("match", "match {0}", self.expression("Kind", scope, 0), block(*cases))], ()

    def _present(self, scope, depth):
        name, subject = self.name(), self.expression(MAYBE, scope, 0)
        body = self._inner(scope + visible(**{name: "Int"}), depth)
        return [compound("present", f"if present {{0}} as {name}", subject, body)], ()

    def _collection(self, scope):
        type = ITEMS if self.variable(ITEMS, scope) and self.chance(0.6) else INTS
        name = self.name()
        return self.expression(type, scope), name, visible(**{name: type.removeprefix("List of ")})

    def _for(self, scope, depth):
        items, name, item = self._collection(scope)
        return [compound("for", f"for {name} in {{0}}", items, self._inner(scope + item, depth, 0.1))], ()

    def _while(self, scope, depth):
        condition, body = self.expression("Boolean", scope), self._inner(scope, depth, 0)
        if self.kind != "function":
            read, reply = self._read(scope, depth)
            leave = block(self._ending(scope + reply, may_stop=True))
            body.parts += [*read, compound("if", "if {0}", self.expression("Boolean", reply), leave)]
        return [compound("while", "while {0}", condition, body)], ()

    def _group(self, target, collection, scope):
        (items, name, item), into, most = collection, self.name(), self.rng.choice((2, 3, 5, 10))
        first = {"n": self.expression("Int", item), "item": self.variable("Item", item)}
        clauses = block(
            line(f"each {name} in {{0}}", items),
            *self._arguments(target, scope + item, first),
            line(f"max_concurrency {self.rng.randint(1, 2)}"),
            line("max_items {0}", Node("number", "{0}", [most])),
            line(f"into {into}"),
        )
        return [compound("parallel", "parallel {0}", target, clauses)], visible(**{into: INTS})

    def _parallel(self, scope, depth):
        is_declared = self._callees() and self.chance(0.6)
        target = self._callee() if is_declared else self.rng.choice(("Pay", "Pay", "Read", "Log"))
        return self._group(target, self._collection(scope), scope)

    def policy(self, *, is_second=False):
        distinct = self.weighted({"previous": 4, "initiator_and_previous": 1, "initiator": 1})
        return [
            self.chance(0.5) and line('with role as "{0}"', self.rng.choice(ROLES), tag="policy"),
            self.chance(0.8 if is_second else 0.15)
            and line('with distinct_from as "{0}"', distinct, tag="policy"),
            self.chance(0.15) and line("with timeout_ms as {0}", 86_400_000, tag="policy"),
        ]

    def _approval(self, context, scope, depth, *, is_second=False):
        others = (
            compound("on", f"on {outcome}", self.statements(scope, int(depth > 0), 0, ends=True))
            for outcome, probability in (("rejected", 0.35), ("expired", 0.15))
            if self.chance(probability)
        )
        shown = line("with context as {0}", context, tag="context")
        clauses = block(shown, *self.policy(is_second=is_second), line(f"into {self.name()}"), *others)
        return compound("approval", "human.approve", clauses)

    def _approve(self, scope, depth):
        type = self.weighted({"Int": 3, "Text": 2, INTS: 1, "Item": 1, MAYBE: 0.5})
        return [self._approval(self.expression(type, scope), scope, depth)], ()

    def _approved_write(self, scope, depth):
        """The usual way to pay, with the usual mistakes: a threshold, or a value that is not shown."""
        item = self.variable("Item", scope) if self.chance(0.5) else None
        amount = Node("Int", "{0}.cents", [item], scope) if item else self.expression("Int", scope)
        who = self.variable("Text", scope)

        def context():
            form = self.weighted({"{0}": 2, 'f"P{{text({0})}}W{{{1}}}"': 3, "[{0}, {2}]": 1})
            shown = [item] if item and self.chance(0.7) else [amount, who, self.expression("Int", scope, 0)]
            return Node("shown", "{0}" if len(shown) == 1 else form, list(map(copied, shown)))

        found = []
        for is_second in (False, True)[: self.rng.randint(1, 2)]:
            approval = self._approval(context(), scope, 0 if is_second else depth, is_second=is_second)
            if self.chance(0.7 if is_second else 0.35):
                test = Node("Boolean", "({0} {1} {2})", [copied(amount), ">", self.number()], scope)
                approval = compound("if", "if {0}", test, block(approval))
            found.append(approval)
        given = {"n": amount, "who": who, "item": item} if self.chance(0.85) else {}
        write, names = self.call("Send" if item else "Pay", scope, **given)
        return found + write, names

    def _approved_batch(self, scope, depth):
        """One approval that lists the items, or a loop with one for each, and then a write for each."""
        items, name, item = collection = self._collection(scope)
        context = copied(items)
        if items.tag == INTS and self.chance(0.3):
            form, *parts = self.listing(context)
            context = Node("Text", form, parts, scope)
        approval = self._approval(context, scope, 0)
        if self.chance(0.25):
            each = self._approval(self.variable("Int", item), scope + item, 0)
            approval = compound("for", f"for {name} in {{0}}", copied(items), block(each))
        if self.chance(0.4):
            group, names = self._group("Pay", collection, scope)
            return [approval, *group], names
        writes, _ = self.call("Pay", scope + item, n=self.variable("Int", item))
        return [approval, compound("for", f"for {name} in {{0}}", items, block(*writes))], ()


def copied(node):
    parts = [copied(part) if isinstance(part, Node) else part for part in node.parts]
    return Node(node.tag, node.form, parts, node.scope)


class Declarations(_Bodies):
    def program(self):
        rng = self.rng
        inputs = USUAL | dict(rng.sample(list(_INPUTS.items()), rng.randint(1, 3)))
        callables = [self._callable("function", "Compute")] if self.chance(0.35) else []
        for number in range(self.weighted({0: 3, 1: 5, 2: 2})):
            callables.append(self._callable("skill", f"Step{number}"))
        if self.chance(0.3):
            callables += self._agents()
        callables.append(self._callable("strategy", "Main", inputs))
        declarations = [*self._limits(), *self._data(), *map(self._tool, TOOLS), *callables]
        keys = {"bindings": {f"tool:app/{name}": self._binding(name) for name in TOOLS}}
        if self.chance(0.85):
            return Program(declarations, keys, "strategy:app/Main", inputs)
        keys["triggers"] = {"trigger:app/Hook": {"enabled": True, "source": {"kind": "request"}}}
        return Program([*declarations, self._trigger(inputs)], keys, "trigger:app/Hook", inputs)

    def _limits(self):
        if self.chance(0.85):
            return []
        kind, low, high = self.rng.choice([("max_tool_calls", 1, 5)] * 3 + [("max_steps", 8, 30)])
        return [compound("limits", "limits run", block(line(f"{kind} as {self.rng.randint(low, high)}")))]

    def _data(self):
        cents = self.rng.choice(("min {0} max {1}", "min {0} max {1}", "max {1}", "min {0}"))
        item = block(
            line(f"cents is Int {cents}", self.number(0, 1), self.number(3, 7)),
            line("who is Text length 0..{0}", self.number(3, 9)),
            line("kind is Kind"),
        )
        items = line(f"items are {ITEMS} length {{0}}..{{1}}", self.number(0, 1), self.number(2, 6))
        return [
            line("define Limit as Int = {0}", self.number(), tag="data"),
            compound("data", "enum Kind", block(*map(line, KINDS))),
            compound("data", "type Item", item),
            compound("data", "type Batch", block(items, line(f"tip is {MAYBE}"))),
        ]

    def _head(self, parameters, output="Int"):
        return [line('description "It is."'), line(takes(parameters)), line(f"gives {output}")]

    def _tool(self, name):
        own = None
        if name in WRITES and self.chance(0.15):
            policy = [one for one in self.policy(is_second=self.chance(0.5)) if one]
            own = compound("approval", "human.approve", block(*policy))
        return compound("tool", f"tool {name}", block(*self._head(*TOOLS[name]), own))

    def _binding(self, name):
        keys, rng = {}, self.rng
        bounds = rng.choice(({"max": rng.randint(2, 6)}, {"min": rng.randint(-2, 1), "max": 6}))
        if name in WRITES:
            keys["effect_contract"] = {"kind": "external_write", "retry_mode": "none"}
            if self.chance(0.08):
                keys["approval_policy"] = rng.choice(({}, {"role": ROLES[1]}, {"distinct_from": "previous"}))
        if name == "Read" and self.chance(0.3):
            keys["payload_constraints"] = {"output": {"$": bounds}}
        elif self.chance(0.2):
            rules = {"item.cents" if name == "Send" else "n": bounds}
            if name == "Pay" and self.chance(0.4):
                rules = {"who": rng.choice(({"non_empty": True}, {"allowed_values": ["A", "a", "7"]}))}
            keys["payload_constraints"] = {"input": rules}
        return binding(**keys)

    def _callable(self, kind, name, parameters=USUAL):
        self.kind, scope, is_entry = kind, visible(**parameters), name == "Main"
        size = self.weighted({1: 2, 2: 4, 3: 1} if is_entry else {1: 3, 2: 1})
        body = self.statements(scope, size, 2 if is_entry else 1)
        if is_entry:
            self._complete(body, scope)
        body.parts.append(self._ending(scope + _bound_in(body), may_stop=False))
        if not is_entry and self.chance(0.2):
            call, _ = self.call(name, scope, n=Node("Int", "(n - 1)", [], scope))
            recursion = compound("if", "if {0}", Node("test", "n > 0 and n < 4"), block(*call))
            body.parts.insert(self.rng.randrange(len(body.parts)), recursion)
        handler = None
        if kind == "skill" and self.chance(0.6):
            family = self.weighted({"handler": 4, "authority": 2, "business": 2, "provider": 1})
            others = [one for one, its in self.declared.items() if its != "agent"]
            fallback = line("fallback {0}", self.rng.choice(["Pay", "Log", "Read", *others]), tag="fallback")
            action = fallback if self.chance(0.8) else line("stop")
            handler = compound("handler", "on failure {0}", family, block(action))
        self.declare(name, kind)
        clauses = block(*self._head(parameters), compound("do", "do", body), handler)
        return compound(kind, f"{kind} {name}", clauses)

    def _complete(self, body, scope):
        """Calls what nothing calls yet, and often ends with a write of a reply."""
        while self._uncalled:
            call, _ = self._call(scope, 0)
            body.parts.insert(self.rng.randint(0, len(body.parts)), *call)
        if self.chance(0.5) or not set(WRITES) & set(_CALLEE.findall(str(body))):
            if not _bound_in(body) or self.chance(0.4):
                body.parts += self.call("Read", scope)[0]
            amount = self.expression("Int", _bound_in(body))
            body.parts += self.call(self.rng.choice(("Pay", "Log")), scope, n=amount)[0]

    def _agents(self):
        """An agent, perhaps with another under it, and perhaps behind a skill that handles its failures."""
        skills = [name for name, kind in self.declared.items() if kind == "skill"]

        def agent(name, *more):
            uses = self.rng.sample(["Read", "Pay", "Log", *skills], self.rng.randint(0, 2))
            lines = ['responsibility "Work."', *(f"uses {one}" for one in uses), *more]
            return compound("agent", f"agent {name}", block(*self._head(USUAL), *map(line, lines)))

        found = [agent("Junior", "callable_by agent Senior")] if self.chance(0.25) else []
        callers = ["callable_by strategy Main", "callable_by strategy Consult"]
        is_wrapped = self.chance(0.25)
        found.append(agent("Senior", *callers[: 1 + is_wrapped], *["uses Junior"] * len(found)))
        self.declare("Senior", "agent")
        if is_wrapped:
            found += [self._callable("strategy", "Consult"), self._callable("skill", "Guard")]
        return found

    def _trigger(self, inputs):
        arguments = (
            line("with n as {0}", self.number())
            if name == "n" and self.chance(0.6)
            else line(f"with {name} as payload.{name}")
            for name in inputs
        )
        limits = compound(
            "limits", "limits", block(line("max_runs_per_day as 9"), line("timeout_ms as 3600000"))
        )
        clauses = block(line('on request POST "/hook"'), line("runs strategy Main"), *arguments, limits)
        return compound("trigger", "trigger Hook", clauses)


def _bound_in(body):
    """The `Int` results of a block's own calls."""
    calls = (one for one in body.parts if one.tag == "call" and one.parts[0] != "Load")
    return tuple((call.parts[1].parts[-1].form.split()[1], "Int") for call in calls)


def generated(seed):
    return Declarations(random.Random(f"program {seed}")).program()
