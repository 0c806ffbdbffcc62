"""Short programs around a few tools, and their analysis."""

from textwrap import dedent, indent

from tests.support import project
from touba_core.authority.analysis import Analysis
from touba_core.compiler.linker import compile_program
from touba_core.manifest.base_models import RunLimits
from touba_core.manifest.model import Manifest
from touba_core.runtime.options import Options

TAKES = "    takes n as Int\n    gives Int\n"
TOOLS = "".join(
    f'tool {name}\n    description "It is."\n{TAKES}{more}'
    for name, more in (("Read", ""), ("Pay", ""), ("Signed", "    human.approve\n"))
)


def call(name, into, argument="n"):
    return f"{name}\n    with n as {argument}\n    into {into}\n"


def approve(into, *clauses):
    policy = "".join(f"    with {clause}\n" for clause in clauses)
    return f"human.approve\n    with context as n\n{policy}    into {into}\n"


def parallel(name, into, items="[n, n]", most=2):
    limits = f"    max_concurrency 1\n    max_items {most}\n"
    return f"parallel {name}\n    each i in {items}\n    with n as i\n{limits}    into {into}\n"


def block(header, *statements):
    return f"{header}\n{indent(''.join(statements), '    ')}"


def on(outcome, *statements):
    """It follows an approval."""
    return indent(block(f"on {outcome}", *statements), "    ")


def composer(header, *statements, uses="Read Pay Signed", ending="give n\n", after="", takes=TAKES):
    clauses = "".join(f"    uses {name}\n" for name in uses.split())
    body = indent(block("do", *statements, ending) + after, "    ")
    return f'{header}\n    description "It is."\n{takes}{clauses}{body}'


def agent(name, uses, *callers):
    clauses = [*(f"uses {one}" for one in uses.split()), *(f"callable_by {one}" for one in callers)]
    lines = "".join(f"    {clause}\n" for clause in clauses)
    return f'agent {name}\n    description "It is."\n    responsibility "Work."\n{TAKES}{lines}'


def source(*declarations):
    return "module app\n" + "".join(map(dedent, declarations)) + TOOLS


def manifest(**keys):
    return Manifest.model_validate({"manifest_version": "touba-manifest-v1", **keys})


def binding(**keys):
    handler = {"kind": "process", "command": "pay", "args": []}
    usual = {"grants": [], "timeout_ms": 5000, "max_payload_bytes": 1000, "effect_contract": {"kind": "none"}}
    return {"handler": handler, **usual, **keys}


def analysis_of(text, manifest=None, limits=None, **options):
    loaded = project(text)
    assert [f"{loaded.show(error.span)} {error.message}" for error in loaded.program.errors] == []
    return Analysis(
        compile_program(loaded.program), manifest, Options(limits=RunLimits(**limits or {}), **options)
    )


def analysed(*declarations, **keys):
    return analysis_of(source(*declarations), **keys)
