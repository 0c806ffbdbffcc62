"""When the generated module counts as out of date, what is said of handlers, and what a rename does."""

import json
import shutil

import pytest

from tests.cli.command import touba
from tests.support import EXAMPLES, write_files
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.diagnostics import diagnostics
from touba_core.ide.edits import by_file, edited_text
from touba_core.ide.host.host_actions import host_actions
from touba_core.ide.rename.leftovers import leftovers
from touba_core.ide.rename.rename import follow_moves, prepared, rename
from touba_core.manifest.handler_code import python
from touba_core.manifest.handler_code.interface import ToolSignature
from touba_core.project.workspace import Workspace
from touba_core.runner.errors import InputError
from touba_core.runner.handler_code import outdated_files, stub_files, write_generated

SOURCE, MANIFEST, MODULE = "src/shop/complaints.tb", "touba.manifest.json", "handlers/touba_tools.py"
PAY, QUOTE = (f"handlers/shop/complaints/{name}_refund.handler.py" for name in ("pay", "quote"))
STOCK = """
# file: src/shop/stock.tb
module shop.stock

enum Size
    small

type Refund
    from is Size

tool Restock
    gives Refund
"""


class Sample:
    def __init__(self, root):
        self.root = root

    @property
    def snapshot(self):
        return Workspace().snapshot

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def reports(self):
        return diagnostics(self.snapshot, self.root / MANIFEST)

    def codes(self):
        return [report.code for report in self.reports() if report.code != "ManifestBindingMissing"]

    def outdated(self):
        return outdated_files(self.snapshot, self.root)

    def apply(self, change):
        snapshot = self.snapshot
        texts = {path: edited_text(snapshot.source(path), one) for path, one in by_file(change.edits).items()}
        write_generated({**texts, **change.created})
        for old, new in change.moved.items():
            old.rename(new)

    def fix(self, code):
        [span] = (report.span for report in self.reports() if report.code == code)
        actions = host_actions(self.snapshot, FileSpan(span.path, span.start, span.start))
        [action] = (action for action in actions if action.fixes and action.fixes.code == code)
        self.apply(action.change)

    def rename(self, needle, name, source=SOURCE):
        """Renames, and returns the files that are reported."""
        snapshot = self.snapshot
        at = FileOffset(self.root / source, (self.root / source).read_text().index(needle))
        change = rename(snapshot, at, name)
        found = leftovers(prepared(snapshot, at, ())[1], change)
        self.apply(change)
        return {path.name for path, _ in found if "handlers" in path.relative_to(self.root).parts}


@pytest.fixture
def sample(tmp_path):
    ignored = shutil.ignore_patterns(".*")
    return Sample(shutil.copytree(EXAMPLES / "complaints", tmp_path / "shop", ignore=ignored))


def test_only_a_change_that_a_handler_sees_outdates_the_module(sample):
    sample.edit(SOURCE, "Gives the largest", "Finds the largest")
    sample.edit(SOURCE, "min 0", "min 1  # Never nothing.")
    sample.edit(SOURCE, "We have refunded", "Refunded")
    sample.edit(SOURCE, "Proposal", "Offer")
    module = sample.root / MODULE
    module.write_text(module.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert (sample.outdated(), sample.codes()) == ({}, [])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (SOURCE, "type Refund\n", "type Refund\n    is_late is Boolean default false\n"),
        (SOURCE, "takes order_id as Text\n", "takes order_id as Int\n"),
        (SOURCE, "reason is Text length", "why is Text length"),
        (SOURCE, "# It cannot pay", "tool Other\n    gives Text\n\n# It cannot pay"),
        (MODULE, '"applied"', '"made"'),
        (MODULE, ' "tools": {', "<<<<<<< ours"),
    ],
)
def test_a_module_that_is_out_of_date_has_a_warning_and_a_fix(sample, name, old, new):
    sample.edit(name, old, new)
    assert (list(sample.outdated()), sample.codes()) == ([sample.root / MODULE], ["GeneratedCodeOutdated"])
    sample.fix("GeneratedCodeOutdated")
    assert (sample.outdated(), sample.codes()) == ({}, [])


def test_a_module_that_is_gone_is_made_again(sample):
    text = (sample.root / MODULE).read_text()
    (sample.root / MODULE).unlink()
    sample.fix("GeneratedCodeOutdated")
    assert (sample.root / MODULE).read_text() == text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("gives Refund\n\ntool", "gives Refun\n\ntool"),
        ("tool QuoteRefund", "tol QuoteRefund"),
        ("reason is Text length", "reason Text length"),
        ("module shop.complaints", "module"),
    ],
)
def test_an_error_takes_nothing_out_of_the_module(sample, old, new):
    sample.edit(SOURCE, old, new)
    assert sample.outdated() == {}


def test_a_file_of_the_users_own_is_never_replaced(sample):
    (sample.root / MODULE).write_text("MINE = 1\n")
    assert (sample.outdated(), sample.codes()) == ({}, [])
    with pytest.raises(InputError, match="was not generated"):
        stub_files(sample.snapshot, sample.root, {"tool:shop.complaints/PayRefund": sample.root / "a.py"})


def test_a_handler_that_lost_a_name_or_serves_another_tool_has_a_warning(sample):
    write_files(sample.root, STOCK)
    write_generated(sample.outdated())
    sample.edit(MANIFEST, "pay_refund.handler", "quote_refund.handler")
    sample.edit(
        QUOTE, "import QuoteRefund, Refund", "import (\n    QuoteRefund,  # Tool\n    Refund as R,\n)"
    )
    helps = [report.help for report in sample.reports() if report.code == "HandlerOutdated"]
    assert len(helps) == 2
    assert "`Refund_shop_complaints`" in helps[0]
    sample.edit(QUOTE, "Refund as R", "Refund_shop_complaints as Refund")
    [message] = (report.message for report in sample.reports() if report.code == "HandlerOutdated")
    assert message == "This handler serves `QuoteRefund`, so it refuses a call of `PayRefund`."


def test_a_function_that_lacks_a_new_parameter_is_found_before_a_run(sample):
    sample.edit(SOURCE, "takes order_id as Text\n", "takes order_id as Text, day as Date\n")
    sample.edit("touba.project.json", "strategy:shop.complaints/Settle", "tool:shop.complaints/QuoteRefund")
    assert sample.codes() == ["GeneratedCodeOutdated", "HandlerOutdated"]
    sample.fix("GeneratedCodeOutdated")
    message = "This handler's function does not take `day`, which `QuoteRefund` has."
    assert [one.message for one in sample.reports() if one.code == "HandlerOutdated"] == [message]
    doctor = touba("doctor", cwd=sample.root)
    assert (doctor.returncode, message in doctor.stdout) == (1, True)


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ("def f(call, from_, cents): ...", None),
        ("async def f(call, /, *, cents, from_, clock=None): '\\d'", None),
        ("def f(call, **given): ...", None),
        ("@inject\ndef f(call, bank): ...", None),
        ("def f(call, bank): ...\nf = inject(f)", None),
        ("def f(call, ", None),
        ("def f(call, from_, pence): ...", "takes `pence`, which `Pay` does not have"),
        ("def f(call, from_, pence=0): ...", "does not take `cents`"),
        ("def f(call, *, bank, **given): ...", "takes `bank`"),
    ],
)
def test_a_python_functions_parameters_are_compared_only_where_its_text_settles_them(definition, words):
    tool = ToolSignature({"from": "builtin:Text", "cents": "builtin:Int"}, "builtin:Text", ())
    fault = python.parameter_fault(f"{definition}\nPay.serve(f)\n", "Pay", tool)
    assert words in fault if words else fault is None


def test_a_javascript_function_that_takes_a_renamed_parameter_has_a_warning(sample):
    script = QUOTE.replace(".py", ".mjs")
    stubs = {"tool:shop.complaints/QuoteRefund": sample.root / script}
    write_generated(stub_files(sample.snapshot, sample.root, stubs))
    sample.edit(MANIFEST, QUOTE, script)
    assert sample.codes() == []
    sample.edit(SOURCE, "takes order_id as Text\n", "takes number as Text\n")
    [report] = (one for one in sample.reports() if one.code == "HandlerOutdated")
    assert ("takes `order_id`" in report.message, report.help) == (True, "The tool takes `number`.")


def test_a_binding_is_pointed_at_an_environment_that_came_later(sample):
    write_files(
        sample.root, "# file: .venv/bin/python\n# file: .venv/lib/python3.9/site-packages/bank/a.py\n"
    )
    assert sample.codes() == []
    sample.edit(PAY, "import sqlite3", "import bank\nimport sqlite3")
    sample.fix("HandlerEnvironmentUnused")
    bindings = json.loads((sample.root / MANIFEST).read_text())["bindings"]
    assert [one["handler"]["command"] for one in bindings.values()] == ["python3", ".venv/bin/python"]


@pytest.mark.parametrize(
    ("needle", "name", "reported", "codes"),
    [
        ("PayRefund\n", "Repay", {"pay_refund.handler.py"}, ["HandlerOutdated"]),
        ("Refund\n    cents", "Quote", {"quote_refund.handler.py"}, ["HandlerOutdated"]),
        ("cents as Int", "pence", {"pay_refund.handler.py"}, ["HandlerOutdated"]),
        ("reason is Text length", "why", {"quote_refund.handler.py"}, []),
        ("shop.complaints", "shop.claims", set(), []),
    ],
)
def test_a_rename_updates_the_module_and_reports_the_handlers(sample, needle, name, reported, codes):
    before = (sample.root / MODULE).read_text()
    assert sample.rename(needle, name) == reported
    assert (sample.root / MODULE).read_text() != before
    assert (sample.outdated(), sample.codes()) == ({}, codes)


def test_a_move_of_a_source_updates_the_module(sample):
    old, new = sample.root / SOURCE, sample.root / "src/shop/claims.tb"
    sample.apply(follow_moves(sample.snapshot, {old: new}))
    old.rename(new)
    assert "tool:shop.claims/PayRefund" in (sample.root / MODULE).read_text()
    assert sample.outdated() == {}


def test_a_rename_reports_the_names_as_each_language_spells_them(sample):
    stock = write_files(sample.root, STOCK)
    for name in ("restock.py", "restock.mjs"):
        stubs = {"tool:shop.stock/Restock": sample.root / "handlers" / name}
        write_generated(stub_files(sample.snapshot, sample.root, stubs))
    sample.edit(QUOTE, "QuoteRefund, Refund", "QuoteRefund, Refund_shop_complaints as Refund")
    assert sample.rename("small", "tiny", stock) == {"restock.py", "restock.mjs"}
    assert sample.rename("from", "size", stock) == {"restock.py", "restock.mjs"}
    # The other `Refund` no longer needs its module's name.
    assert sample.rename("Refund", "Return", stock) == {"restock.py", "quote_refund.handler.py"}
    assert sample.outdated() == {}


def test_the_command_regenerates_from_anywhere_in_the_project(sample):
    def generated():
        done = touba("handler", "generate", cwd=sample.root / "src")
        return done.returncode, done.stderr

    sample.edit(SOURCE, "takes order_id as Text\n", "takes order_id as Txt\n")
    status, said = generated()
    assert (status, "`tool:shop.complaints/QuoteRefund`" in said) == (2, True)
    sample.edit(SOURCE, "Txt", "Int")
    assert generated()[0] == 0
    assert sample.outdated() == {}


def test_a_run_warns_of_outdated_code_and_the_handler_refuses(sample):
    sample.edit(SOURCE, "takes order_id as Text\n", "takes order_id as Text, day as Date\n")
    inputs = json.dumps({"order_id": "1001", "day": "2026-03-02"})
    sample.edit("touba.project.json", "strategy:shop.complaints/Settle", "tool:shop.complaints/QuoteRefund")
    said = touba("run", "--inputs-json", inputs, cwd=sample.root).stderr
    assert f"warning: {MODULE} does not match the program's tools." in said
    assert "The handler reported `GeneratedCodeOutdated`" in said


def test_tools_that_came_from_air_alone_stay_in_the_module(sample, tmp_path):
    stock, elsewhere = write_files(sample.root, STOCK), tmp_path / "elsewhere"
    elsewhere.mkdir()
    for source in (stock, sample.root / SOURCE):
        assert touba("compile", source, "--out", "a.air.json", cwd=elsewhere).returncode == 0
        assert touba("handler", "stub", "a.air.json", cwd=elsewhere).returncode == 0
    text = (elsewhere / MODULE).read_text()
    assert ("class Restock(" in text, "class PayRefund(" in text) == (True, True)
    assert outdated_files(Workspace().snapshot, elsewhere) == {}
