"""Short programs around a payment, and what the verifier says of them."""

import asyncio
import json
import re
from textwrap import dedent, indent

from tests.authority.analysed import binding, manifest
from tests.support import ROOT, project
from touba_core.air.digest import render
from touba_core.authority.analysis import Analysis
from touba_core.compiler.linker import compile_program
from touba_core.review.verifying import verify_project
from touba_core.scenarios.judging import judge
from touba_core.scenarios.playing import ScenarioSetup
from touba_core.verification.comparison import compare
from touba_core.verification.results import Target

PAY = "tool:app/Pay"
WRITES = ("Pay", "Log", "Signed")
_PRELUDE = """
enum Speed
    slow
    fast
type Bill
    payee is Text
    cents is Int min 1
tool Pay
    description "Pays."
    takes payee as Text, cents as Int
    gives Text
tool Log
    description "Writes a note."
    takes note as Text
    gives Text
tool Signed
    description "Pays, once a person agrees."
    takes cents as Int
    gives Text
    human.approve
        with role as "treasurer"
tool Read
    description "Reads a bill."
    takes payee as Text
    gives Bill
"""
_ADVISER = """
agent Adviser
    responsibility "Advise."
    takes payee as Text
    gives Bill
    uses Read
    callable_by strategy Run
"""
_TAKES = "payee as Text, cents as Int, other as Int, bills as List of Bill, speed as Speed, rate as Float"


def _expanded(line):
    """Spells out a short statement: `pay A, B`, `approve CONTEXT; role=x; ...` or `call Name(a=1) -> r`."""
    blanks, text = re.fullmatch(r"( *)(.*)", line).groups()
    if found := re.fullmatch(r"pay (.*?), (.*?)(?: -> (\w+))?", text):
        text = f"call Pay(payee={found[1]}; cents={found[2]})" + (f" -> {found[3]}" if found[3] else "")
    if found := re.fullmatch(r"call (\w+)\((.*)\)(?: -> (\w+))?", text):
        arguments = (one.split("=", 1) for one in found[2].split("; ") if one)
        lines = [
            *(f"with {name} as {value}" for name, value in arguments),
            *filter(None, [found[3] and f"into {found[3]}"]),
        ]
        text = "\n    ".join([found[1], *lines])
    elif found := re.fullmatch(r"approve (.*?)(?: -> (\w+))?", text):
        context, *policy = found[1].split("; ")
        pairs = (one.split("=") for one in policy)
        lines = [
            f"with {key} as {value if key == 'timeout_ms' else json.dumps(value)}" for key, value in pairs
        ]
        text = "\n    ".join(
            ["human.approve", f"with context as {context}", *lines, f"into {found[2] or '_a#'}"]
        )
    return indent(text, blanks)


def _block(body):
    lines = map(_expanded, dedent(body).strip("\n").rstrip().split("\n"))
    return "\n".join(line.replace("_a#", f"_a{number}") for number, line in enumerate(lines))


def declared(header, body, takes=_TAKES, after=""):
    """A function, skill or strategy that uses what it calls. By default it gives a text."""
    name, _, gives = header.partition(" -> ")
    text = _block(body)
    called = re.findall(r"(?m)^ *(?:parallel |fallback )?([A-Z]\w*)$", text + "\n" + after)
    uses = "".join(f"    uses {one}\n" for one in dict.fromkeys(called) if not name.startswith("function"))
    head = f'{name}\n    description "It is."\n    takes {takes}\n    gives {gives or "Text"}\n{uses}'
    return f"{head}    do\n{indent(text, ' ' * 8)}\n{indent(dedent(after), '    ')}\n"


def source(body, *others, takes=_TAKES, top="", prelude=_PRELUDE):
    run = declared("strategy Run", dedent(body).rstrip() + '\ngive "done"', takes)
    agent = _ADVISER if "Adviser" in body and not any("agent Adviser" in one for one in others) else ""
    return f"module app\n{top}{prelude}{agent}{''.join(map(dedent, others))}{run}"


def manifest_for(text, **constraints):
    """It binds each tool. `constraints` has the `payload_constraints` by tool."""

    def bound(name):
        effect = {"kind": "external_write", "retry_mode": "none"} if name in WRITES else {"kind": "none"}
        more = {"payload_constraints": constraints[name]} if name in constraints else {}
        return binding(effect_contract=effect, **more)

    return manifest(
        bindings={f"tool:app/{name}": bound(name) for name in re.findall(r"(?m)^tool (\w+)", text)}
    )


def _json(model):
    return model.model_dump_json(exclude_unset=True)


def target(text, entry="strategy:app/Run", **constraints):
    loaded = project(text)
    assert [f"{loaded.show(error.span)} {error.message}" for error in loaded.program.errors] == []
    analysis = Analysis(compile_program(loaded.program), manifest_for(text, **constraints))
    return Target(analysis, entry, loaded.entry, ROOT / "touba.manifest.json")


def bare(text, entry="strategy:app/Run"):
    """A target with no manifest."""
    found = target(text, entry)
    return found._replace(analysis=Analysis(found.analysis.document), manifest=None)


def assert_passes(witness, text, **constraints):
    analysis = target(text, **constraints).analysis
    stage = ScenarioSetup(render(analysis.document), _json(analysis.manifest) if witness.manifest else None)
    assert asyncio.run(judge(stage, json.loads(witness.scenario))).mismatches == []


def verified(text, *rules, bindings=None, **constraints):
    """Verifies a program as a project with these rules, which are about `Pay` unless they say otherwise."""
    named = [{"name": f"Rule {number}", "tool": PAY} | rule for number, rule in enumerate(rules)]
    files = {
        "src/app.tb": text,
        "touba.manifest.json": _json(bindings or manifest_for(text, **constraints)),
        "touba.rules.json": json.dumps({"rules_version": "touba-rules-v1", "rules": named}),
    }
    loaded = project("".join(f"# file: {name}\n{content}\n" for name, content in files.items()))
    result = verify_project(loaded.snapshot, ROOT)
    assert [f"{loaded.show(one.span)} {one.message}" for one in [*result.errors, *result.invalid]] == []
    for witness in filter(None, (one.witness for one in [*result.rules, *result.findings])):
        assert_passes(witness, text, **constraints)
    return result


def changed(old, new, entry="strategy:app/Run"):
    result = compare(target(old, entry), target(new, entry), {})
    for witness in filter(None, (finding.witness for finding in result.findings)):
        assert_passes(witness, new)
    return result
