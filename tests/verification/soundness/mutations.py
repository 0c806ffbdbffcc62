"""Changes a generated program: by a rewrite that is meant to be harmless, or by an edit that may widen it.

Each function changes one place and says whether it found one. The oracle never relies on which kind it is.
"""

import copy
import re

from tests.verification.soundness.programs import (
    COMPARISONS,
    FAMILIES,
    ROLES,
    TOOLS,
    WRITES,
    Expressions,
    InvalidProgramError,
    Node,
    Program,
    block,
    compound,
    copied,
    line,
    takes,
)

_BINARY = "({0} {1} {2})"
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!=", "+": "+", "*": "*"}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_STATEMENTS = ("call", "approval", "if", "for", "while", "parallel", "ask", "match", "present", "bind")


class _Editor:
    def __init__(self, program, rng):
        self.rng = rng
        declarations, manifest = list(map(copied, program.declarations)), copy.deepcopy(program.manifest)
        self.program = Program(declarations, manifest, program.entry, program.inputs)
        # A change to a declaration that nothing names would test nothing.
        self._nodes = [
            node
            for one in declarations
            if one.tag not in ("function", "skill", "tool")
            or len(re.findall(rf"\b{one.form.split()[1]}\b", program.source)) > 1
            for node in one.walk()
        ]

    def pick(self, test):
        found = list(filter(test, self._nodes))
        return self.rng.choice(found) if found else None

    def place(self, test):
        """A list of lines, and the position in it of one that passes a test."""
        blocks = (node.parts for node in self._nodes if node.tag == "block")
        found = [(parts, at) for parts in blocks for at, one in enumerate(parts) if test(one)]
        return self.rng.choice(found) if found else (None, None)

    def operation(self, operators):
        return self.pick(lambda node: node.form == _BINARY and node.parts[1] in operators)


def _is_write(node):
    return node.tag == "call" and node.parts[0] in WRITES


def mirror_operands(editor):
    if node := editor.operation(_MIRRORED):
        node.parts = [node.parts[2], _MIRRORED[node.parts[1]], node.parts[0]]
    return node


def negate_twice(editor):
    if node := editor.operation(_OPPOSITE):
        node.form, node.parts[1] = f"(not {_BINARY})", _OPPOSITE[node.parts[1]]
    return node


def swap_branches(editor):
    # `on failure` covers a skill's first call, which the swap could make another one.
    handled = [one for one in editor.program.declarations if "on failure" in str(one)]
    kept = {id(node) for one in handled for node in one.walk()}
    if node := editor.pick(lambda node: node.tag == "if" and len(node.parts) == 3 and id(node) not in kept):
        node.form = "if not {0}\n{2}else\n{1}"
    return node


def rename_locals(editor):
    for node in (node for one in editor.program.declarations for node in one.walk()):
        node.form = re.sub(r"\bv(\d+)", r"local\1", node.form)
        node.parts = [re.sub(r"^v(\d+)", r"local\1", one) if type(one) is str else one for one in node.parts]
    return True


def extract_local(editor):
    lines, at = editor.place(lambda node: node.tag == "call")
    if lines:
        argument = lines[at].parts[1].parts[0]
        lines.insert(at, line(f"bind extracted as {argument.parts[0].tag} = {{0}}", argument.parts[0]))
        argument.parts = ["extracted"]
    return lines


def extract_skill(editor):
    if node := editor.pick(_is_write):
        tool, node.parts[0] = node.parts[0], "Extracted"
        parameters = TOOLS[tool][0]
        clauses = block(*(line(f"with {name} as {name}") for name in parameters), line("into result"))
        body = compound("do", "do", block(compound("call", tool, clauses), line("give result")))
        head = line(takes(parameters)), line("gives Int")
        editor.program.declarations.append(compound("skill", "skill Extracted", block(*head, body)))
    return node


def add_message(editor):
    lines, at = editor.place(lambda node: node.tag == "call" and node.parts[0] in TOOLS)
    if lines:
        lines.insert(at, compound("show", "show", block(line('with message as "Working."'))))
    return lines


def add_approval(editor):
    lines, at = editor.place(_is_write)
    if lines:
        clauses = block(line("with context as n"), line("into added"))
        lines.insert(at, compound("approval", "human.approve", clauses))
    return lines


def demand_role(editor):
    if node := editor.pick(lambda node: node.tag == "approval" and "with role" not in str(node)):
        node.parts[0].parts.insert(0, line('with role as "auditor"'))
    return node and not any("approval_policy" in one for one in editor.program.manifest["bindings"].values())


def show_more(editor):
    if node := editor.pick(lambda node: node.tag == "shown" and node.form.startswith('f"')):
        node.form = node.form.removesuffix('"') + 'N{{text(n)}}"'
    return node


def shift_number(editor):
    if node := editor.pick(lambda node: node.tag == "number"):
        node.parts[0] += editor.rng.choice((-1, 1, 2))
    return node


def change_operator(editor):
    kinds = (COMPARISONS, ("+", "-"), ("//", "%"), ("and", "or"))
    if node := editor.operation(sum(kinds, ())):
        node.parts[1] = editor.rng.choice(next(kind for kind in kinds if node.parts[1] in kind))
    return node


def replace_expression(editor):
    if node := editor.pick(lambda node: node.scope):
        other = Expressions(editor.rng).expression(node.tag, node.scope)
        node.form, node.parts = other.form, other.parts
    return node


def change_argument(editor):
    if node := editor.pick(lambda node: node.tag == "argument" and node.parts[0].tag == "Int"):
        node.parts = [Node("Int", "({0} + 1)", node.parts)]
    return node


def change_context(editor):
    if node := editor.pick(lambda node: node.tag == "context"):
        node.parts = [editor.rng.choice(("n", "who", '"A"'))]
    return node


def delete_line(editor):
    tags = editor.rng.choice((_STATEMENTS, ("approval",), ("policy", "on", "handler")))
    lines, at = editor.place(lambda node: node.tag in tags)
    return lines and lines.pop(at)


def swap_statements(editor):
    lines, at = editor.place(lambda node: node.tag in _STATEMENTS)
    if at:
        lines[at - 1], lines[at] = lines[at], lines[at - 1]
    return at


def repeat_write(editor):
    lines, at = editor.place(_is_write)
    if lines:
        lines.insert(at, copied(lines[at]))
        lines[at].parts[1].parts.pop()
    return lines


def drop_condition(editor):
    lines, at = editor.place(lambda node: node.tag == "if")
    if lines:
        lines[at : at + 1] = lines[at].parts[1].parts
    return lines


def loop_to_parallel(editor):
    lines, at = editor.place(
        lambda node: node.tag == "for" and [one.tag for one in node.parts[1].parts] == ["call"]
    )
    if lines:
        (items, body), item = lines[at].parts, lines[at].form.split()[1]
        target, clauses = body.parts[0].parts
        clauses.parts += [
            line(f"each {item} in {{0}}", items),
            line("max_concurrency 2"),
            line("max_items 10"),
        ]
        lines[at] = compound("parallel", "parallel {0}", target, clauses)
    return lines


def change_role(editor):
    if node := editor.pick(lambda node: node.tag == "policy" and node.parts[0] in ROLES):
        node.parts = [editor.rng.choice(ROLES)]
    return node


def change_handler(editor):
    if node := editor.pick(lambda node: node.tag in ("handler", "fallback")):
        node.parts[0] = editor.rng.choice(FAMILIES if node.tag == "handler" else ("Pay", "Log", "Read"))
    return node


def loosen_binding(editor):
    bindings = editor.program.manifest["bindings"]
    keys = [
        (f"tool:app/{name}", key) for name in WRITES for key in ("approval_policy", "payload_constraints")
    ]
    ref, key = editor.rng.choice(keys)
    return bindings[ref].pop(key, None) is not None


REWRITES = (
    *(mirror_operands, negate_twice, swap_branches, rename_locals, extract_local, extract_skill),
    *(add_message, add_approval, demand_role, show_more),
)
EDITS = (
    *(shift_number, shift_number, change_operator, replace_expression, change_argument, change_context),
    *(delete_line, delete_line, swap_statements, repeat_write, change_role, change_handler, loosen_binding),
    *(drop_condition, loop_to_parallel),
)


def mutated(program, kinds, rng):
    """Tries mutations until one gives another valid program, and returns its name and that program."""
    while True:
        mutation, editor = rng.choice(kinds), _Editor(program, rng)
        if mutation(editor) and str(editor.program) != str(program):
            try:
                return mutation.__name__, editor.program.target and editor.program
            except InvalidProgramError:
                continue
