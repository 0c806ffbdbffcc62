"""Every code that we can emit has an entry for `touba explain`, and the commands that pages advise exist."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path

import click
import pytest

from tests.docs.examples import code_in
from touba_core.base.codes import Code
from touba_core.cli.explain.manual import entries, pages
from touba_core.cli.main import main
from touba_core.runtime.errors import BY_NAME

REPOSITORY = Path(__file__).parents[2]
LOOKS_LIKE_A_CODE = r"(?:[A-Z][a-z]+){2,}"
# These are emitted as plain strings, in ways that `plain_codes` cannot recognize.
OTHER_CODES = {
    "InvalidAirDocument",
    "UnsupportedAirSchemaVersion",
    "ResourceBindingsPreparationStale",
    "RuntimeStopped",
    "ToolHandlerError",
}
# A sentence or a clause that begins with one of these tells the reader what to do.
IMPERATIVES = (
    "add|call|change|check|choose|compare|convert|correct|declare|delete|double|drop|end|fall back|fix|give|"
    "import|keep|make|merge|move|name|open|pass|put|raise|remove|rename|save|set|simplify|split|take|test|"
    "use|write"
)


@cache
def sources():
    paths = (path for package in ("touba_core", "touba_lsp") for path in (REPOSITORY / package).rglob("*.py"))
    return {path: path.read_text(encoding="utf-8") for path in paths}


def plain_codes():
    """The strings that are given as a `code`: by keyword, or under such a key."""
    given = rf"""code(?:": |=)"({LOOKS_LIKE_A_CODE})\""""
    return {code for text in sources().values() for code in re.findall(given, text)}


def codes_of_generated_handlers():
    templates = "".join(
        path.read_text("utf-8") for path in REPOSITORY.glob("touba_core/manifest/templates/*")
    )
    return set(
        re.findall(rf"""(?:HandlerError\(|NotApplied\(|code"?: )\s*"({LOOKS_LIKE_A_CODE})\"""", templates)
    )


@cache
def emitted():
    for path, text in sources().items():
        if re.search(r"(?m)^class \w+\(Code\)", text):
            import_module(".".join(path.relative_to(REPOSITORY).with_suffix("").parts))
    members = {code.value for kind in Code.__subclasses__() for code in kind}
    return members | plain_codes() | codes_of_generated_handlers() | OTHER_CODES


def test_each_code_has_an_entry():
    assert {"AstError", "ToolHandlerTimeout", "AuthorityGained", "AirListInvalid"} <= emitted()
    assert "ExecutionInterrupted" in plain_codes()
    assert sorted(emitted() - entries().keys()) == []


def test_each_entry_is_of_a_code_that_exists():
    everything = "".join(sources().values())
    assert [code for code in OTHER_CODES if code not in everything] == []
    assert sorted(entries().keys() - emitted()) == []


def test_each_entry_says_what_to_do():
    advice = re.compile(rf"\*\*What to do:\*\* \S+ \S|(?:[.;:,]|\bso)\s(?:{IMPERATIVES})\b", re.IGNORECASE)
    silent = [one.code for some in entries().values() for one in some if not advice.search(one.text)]
    assert silent == []


def test_a_failure_is_listed_under_its_family():
    for code in BY_NAME.values():
        family = f"`{type(code).__name__.lower()}` family"
        assert [entry for entry in entries()[code] if family in entry.place], code


def flags_of(command, context):
    return {flag for parameter in command.get_params(context) for flag in parameter.opts}


@pytest.mark.parametrize("name", ["tour", "language", "errors"])
def test_the_commands_and_flags_that_a_page_advises_exist(name):
    context, text = click.Context(main), pages()[name].text
    prose = re.sub(r"(?ms)^```.*?^```$", "", text)
    quoted = [*code_in(prose), *re.findall(r"(?m)^(?:\$ )?(touba .*?)(?: +#.*)?$", text)]
    of_runs = {
        flag
        for one in ("run", "resume", "retry")
        for flag in flags_of(main.get_command(context, one), context)
    }
    for code in quoted:
        words, flags = code.split(), set(re.findall(r"(?<!\S)--[a-z-]+", code))
        if words[0] == "touba" and len(words) > 1:
            command = main.get_command(context, words[1])
            assert command is not None, code
            assert flags <= flags_of(command, context), code
        else:
            assert flags <= of_runs, code
