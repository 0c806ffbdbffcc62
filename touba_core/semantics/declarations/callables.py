"""What all callables share, and the bodies of functions, skills and strategies."""

from __future__ import annotations

from touba_core.base.codes import Error, Hint, Warn
from touba_core.base.places import Member
from touba_core.base.remedies import Lacks
from touba_core.semantics.body import failure
from touba_core.semantics.body.expectation import ANYTHING, Expected
from touba_core.semantics.body.expressions import Typer
from touba_core.semantics.body.locals import Locals
from touba_core.semantics.body.state import Body
from touba_core.semantics.body.statements import Flow, check_block
from touba_core.semantics.context import Context, note
from touba_core.semantics.declarations import agents, rights, tools
from touba_core.semantics.repeats import report_repeats
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import UNKNOWN
from touba_core.semantics.vocabulary import CALLABLE_KINDS
from touba_core.syntax import tree

_SINGLE_CLAUSES = (tree.Description, tree.Gives, tree.Do, tree.OnFailure)


def check_callable(c: Context, declaration: tree.Callable, symbol: Symbol) -> None:
    _check_signature(c, declaration, symbol)
    if declaration.kind == "tool":
        tools.check_tool(c, declaration)
        c.has_unknown_targets = symbol.is_unsure_of("uses")
    elif declaration.kind == "agent":
        agents.check_agent(c, declaration, symbol)
    else:
        _check_bodies(c, declaration, symbol)


def _check_signature(c: Context, declaration: tree.Callable, symbol: Symbol) -> None:
    singles = (clause.keyword for clause in declaration.clauses if isinstance(clause, _SINGLE_CLAUSES))
    report_repeats(c, singles, Error.DuplicateDeclarationClause, "A declaration has one `{}` clause at most.")
    parameters = declaration.parameters
    for parameter in parameters:
        c.means(parameter.name, Member(symbol.ref, parameter.name.text))
        c.written_type(parameter.type)
    names = (parameter.name for parameter in parameters)
    report_repeats(c, names, Warn.DuplicateParameter, "`{}` is taken twice, and one argument must fit both.")
    results = [c.written_type(gives.type) for gives in declaration.every(tree.Gives)]
    if results or c.is_unsure_of("gives") or declaration.kind == "strategy":
        return
    name = declaration.name
    if declaration.kind != "agent":
        message = f"The {declaration.kind} `{name.text}` does not say what it gives."
        c.report(Error.MissingSignatureOutput, name, message, "Add a line such as `gives Text`.")
    elif parameters:
        message = f"The agent `{name.text}` has `takes`, so it needs `gives` too."
        c.report(Error.MissingAgentInterfaceOutput, name, message, "Add a line such as `gives Text`.")


def _check_bodies(c: Context, declaration: tree.Callable, symbol: Symbol) -> None:
    listed = rights.check_uses(c, declaration)
    scopes = rights.check_memory_lines(c, declaration, Error.DuplicateMemoryScope)
    locals_ = Locals(c, symbol.ref)
    b = Body(
        c,
        declaration,
        symbol,
        set(listed.lines),
        listed.meant,
        _result(declaration, symbol),
        locals_,
        Typer(c, locals_),
    )
    for written, parameter in zip(declaration.parameters, symbol.parameters, strict=True):
        locals_.declare(written.name, parameter.type, "takes")
    blocks = declaration.every(tree.Do)
    flows = [check_block(b, block.body) for block in blocks]
    if not blocks and not c.is_unsure_of("do"):
        message = f"The {declaration.kind} `{declaration.name.text}` has no `do` block."
        c.report(Error.AstError, declaration.name, message, remedy=Lacks("do"))
    if flows == [Flow.GOES_ON]:
        _check_running_off_the_end(b, blocks[0])
    for handler in declaration.every(tree.OnFailure):
        failure.check_handler(b, handler)
    locals_.report_unread()
    if not blocks or b.has_unknown_call or c.damage.lines:
        # Only what is listed can be called, so most errors in a body leave its references as they were.
        c.has_unknown_targets = bool(listed.meant or listed.lines.keys() - b.called)
        return
    for ref, line in listed.lines.items():
        if ref not in b.called and ref.kind in CALLABLE_KINDS:
            c.report(Hint.UnusedUses, line, f"`{symbol.ref.name}` never calls `{ref.name}`.")
    # Scopes are not inherited, so only the tools that this body calls itself can need one.
    for access, scope in scopes.items():
        if access not in b.accessed:
            message = f"No tool that `{symbol.ref.name}` calls itself {access.mode}s `{access.memory.name}`."
            c.report(Hint.UnusedMemoryScope, scope, message)


def _result(declaration: tree.Callable, symbol: Symbol) -> Expected | None:
    gives = declaration.first(tree.Gives)
    if symbol.type is None:
        return None
    return Expected(symbol.type, gives.type) if gives else ANYTHING


def _check_running_off_the_end(b: Body, block: tree.Do) -> None:
    name = b.owner.ref.name
    help = "End every path with `give` or `stop`. An `if` needs an `else` for that, and a loop never counts."
    if b.result is None or b.result.origin is None:
        return
    notes = note(b.result.origin, "It must give this.")
    if b.is_function:
        b.c.report(
            Error.MissingFunctionReturn, block.keyword, f"`{name}` can end without `give`.", help, notes
        )
        return
    # A body that runs off its end yields the last value that it produced, which may well be meant.
    last = b.produced.get(block.body[-1])
    if b.result.type is not UNKNOWN and not (last and last.fits(b.result.type)):
        message = f"`{name}` can end without giving its `{b.result.type}`, which fails the run."
        b.c.report(Warn.MayEndWithoutResult, block.keyword, message, help, notes)
