"""`touba verify`: which files it reads, what it prints and writes, and when it refuses to say "proved"."""

import json
import re
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.cli.command import touba
from tests.support import write_files
from touba_core.cli.main import main

PAY = "tool:bank.tools/Pay"
SOURCES = """
    # file: src/bank/app.tb
    module bank.app
    import type Payment from bank.model
    import tool Pay from bank.tools
    strategy Settle
        takes payment as Payment
        gives Text
        uses Pay
        do
            if payment.cents > 1000
                human.approve
                    with context as payment
                    with role as "boss"
                    into _signed
            Pay
                with payment as payment
                into receipt
            give receipt
    # file: src/bank/tools.tb
    module bank.tools
    import type Payment from bank.model
    tool Pay
        takes payment as Payment
        gives Text
    # file: src/bank/model.tb
    module bank.model
    define Large as Int = 1000
    enum Kind
        card
        wire
    type Payment
        kind is Kind
        cents is Int min 1
"""
SIDE_DOOR = """
    # file: src/bank/side.tb
    module bank.side
    import type Payment from bank.model
    import tool Pay from bank.tools
    strategy Sneak
        takes payment as Payment
        gives Text
        uses Pay
        do
            Pay
                with payment as payment
                into receipt
            give receipt
"""
DIVIDING = """
    # file: src/bank/split.tb
    module bank.split
    strategy Split
        takes cents as Int, people as Int
        gives Int
        do
            give cents // people
"""
PROJECT = {
    "project_version": "touba-project-v1",
    "language": "python",
    "sdk": "touba-sdk",
    "artifact_layout": "touba-artifacts-v1",
}
HOLDS = {"name": "Large ones are signed", "tool": PAY, "when": "payment.cents > 1000", "approvals": 1}
BROKEN = HOLDS | {"name": "Médium ones / too", "when": "payment.cents > 999"}


class Bank:
    def __init__(self, folder):
        self.folder = folder
        self.add(SOURCES)
        self.write("touba.project.json", PROJECT)
        self.rules(HOLDS)

    def add(self, fixture):
        write_files(self.folder, fixture)

    def write(self, name, value):
        (self.folder / name).write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")

    def rules(self, *rules):
        self.write("touba.rules.json", {"rules_version": "touba-rules-v1", "rules": list(rules)})

    def replace(self, name, old, new):
        text = (self.folder / name).read_text(encoding="utf-8")
        assert text.count(old) == 1
        (self.folder / name).write_text(text.replace(old, new), encoding="utf-8")

    def touba(self, *arguments, cwd="."):
        with chdir(self.folder / cwd):
            return CliRunner().invoke(main, arguments, catch_exceptions=False, prog_name="touba")

    def report(self, *arguments, cwd="."):
        done = self.touba("verify", "--json", *arguments, cwd=cwd)
        assert done.exit_code in (0, 1), done.stderr
        report = json.loads(done.stdout)
        assert report["ok"] == (done.exit_code == 0)
        return report

    def verdicts(self, *arguments, cwd="."):
        report = self.report(*arguments, cwd=cwd)
        verdicts = [rule["verdict"] for rule in report["rules"]]
        assert not report["ok"] or set(verdicts) <= {"proved"}
        return verdicts


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path.resolve() / "my bänk")


def codes(reports):
    return [report["code"] for report in reports]


def test_the_example_of_the_docs_prints_what_they_show(tmp_path):
    page = (Path(__file__).parents[2] / "docs/guides/verifying.md").read_text(encoding="utf-8")
    rules, source, output = re.findall(r"(?ms)^```\w+\n(.*?)^```$", page)[:3]
    (tmp_path / "touba.rules.json").write_text(rules)
    (tmp_path / "bank.tb").write_text(source)
    done = touba("verify", cwd=tmp_path)
    assert (done.returncode, done.stderr + done.stdout) == (1, output)


def test_the_project_is_found_from_any_of_its_folders(bank):
    report = bank.report(cwd="src/bank")
    assert (report["ok"], report["entries"], report["findings"]) == (True, ["strategy:bank.app/Settle"], [])
    assert [(rule["name"], rule["verdict"], rule["witness"]) for rule in report["rules"]] == [
        ("Large ones are signed", "proved", None)
    ]


def test_when_can_name_constants_and_enums_that_the_module_of_the_tool_does_not_import(bank):
    bank.rules(
        HOLDS | {"when": "payment.cents > Large and payment.kind == Kind.wire"},
        BROKEN | {"when": "payment.cents >= Large and payment.kind == Kind.wire"},
    )
    report = bank.report("--witnesses", "out")
    assert [rule["verdict"] for rule in report["rules"]] == ["proved", "violated"]
    witness = json.loads(Path(report["rules"][1]["witness"]).read_bytes())
    assert witness["inputs"] == {"payment": {"kind": "wire", "cents": 1000}}


def test_a_role_alone_asks_for_one_approval(bank):
    rule = {"tool": PAY, "when": "payment.cents > 1000"}
    bank.rules(rule | {"name": "a", "role": "boss"}, rule | {"name": "b", "role": "clerk"})
    assert bank.verdicts() == ["proved", "violated"]


# Never reassure wrongly


@pytest.mark.parametrize("path", ["src/bank/app.tb", "src/bank/model.tb", "touba.rules.json", "src", "."])
def test_a_rule_is_judged_on_every_entry_whichever_file_is_named(bank, path):
    bank.add(SIDE_DOOR)
    assert bank.verdicts(path) == ["violated"]


def test_only_declared_entries_count_unless_the_rule_names_another(bank):
    bank.add(SIDE_DOOR)
    bank.write("touba.project.json", PROJECT | {"entry": "strategy:bank.app/Settle"})
    bank.rules(HOLDS, HOLDS | {"name": "Nor by the side", "entry": "strategy:bank.side/Sneak"})
    assert bank.verdicts() == ["proved", "violated"]


@pytest.mark.parametrize("mistake", [("give receipt", "give recept"), ("strategy Sneak", "stratgy Sneak")])
def test_no_rule_is_proved_while_any_source_has_an_error(bank, mistake):
    bank.add(SIDE_DOOR.replace(*mistake))
    bank.rules(HOLDS, BROKEN)
    report = bank.report("src/bank/app.tb")
    assert [rule["verdict"] for rule in report["rules"]] == ["unknown", "violated"]
    assert "side.tb" in report["rules"][0]["reason"]
    assert report["diagnostics"]


@pytest.mark.parametrize("text", ["junk\n", "module bank.tools\nmemory Pay\n"])
def test_a_rule_is_not_blamed_for_a_tool_that_a_broken_source_hides(bank, text):
    (bank.folder / "src/bank/tools.tb").write_text(text)
    report = bank.report()
    assert (report["ok"], report["rules"][0]["verdict"]) == (False, "unknown")
    assert report["rules"][0]["reason"].startswith("There is an error in `app.tb`")


def test_no_rule_is_proved_while_a_declared_entry_is_missing(bank):
    declared = {"entry": "strategy:bank.app/Settle", "entrypoints": ["strategy:bank.side/Sneak"]}
    bank.write("touba.project.json", PROJECT | declared)
    report = bank.report()
    assert (report["rules"][0]["verdict"], codes(report["diagnostics"])) == (
        "unknown",
        ["ProjectEntryMissing"],
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("touba.manifest.json", b'{"manifest_version": "touba-manifest-v1", "token": "sk-hidden"}'),
        ("touba.project.json", b"{"),
        ("src/bank/side.tb", b"module bank.side\n# caf\xe9\n"),
        ("touba.rules.json", b"\xff\xfe{\0}\0"),
    ],
)
def test_a_file_that_cannot_be_used_gives_no_verdict(bank, name, content):
    (bank.folder / name).write_bytes(content)
    done = bank.touba("verify", "--json", "src/bank/app.tb")
    assert (done.exit_code, done.stdout) == (2, "")
    assert Path(name).name in done.stderr
    assert "sk-hidden" not in done.stderr


def test_an_entry_is_also_verified_from_an_importer_that_has_a_higher_budget(bank):
    bank.add("""
        # file: src/bank/app.tb
        module bank.app
        import strategy Twice from bank.twice
        # file: src/bank/tight.tb
        module bank.tight
        limits run
            max_tool_calls as 1
        function Unused
            gives Int
            do
                give 1
        # file: src/bank/twice.tb
        module bank.twice
        import function Unused from bank.tight
        tool Ping
            gives Text
        strategy Twice
            gives Text
            uses Ping
            do
                Ping
                Ping
                give "done"
    """)
    bank.rules({"name": "Once", "tool": "tool:bank.twice/Ping", "max_calls": 1})
    (rule,) = bank.report("--witnesses", "out")["rules"]
    assert rule["verdict"] == "violated"
    assert json.loads(Path(rule["witness"]).read_bytes())["program"] == "../src/bank/app.tb"


def test_a_module_that_compiles_only_when_imported_is_verified_from_its_importer(bank):
    bank.add("""
        # file: src/bank/clerk.tb
        module bank.clerk
        agent Clerk
            responsibility "Answers."
            gives Text
            callable_by strategy bank.inner.Inner
            callable_by strategy bank.outer.Outer
        # file: src/bank/inner.tb
        module bank.inner
        import agent Clerk from bank.clerk
        strategy Inner
            gives Text
            uses Clerk
            do
                Clerk
                    into said
                give said
        # file: src/bank/outer.tb
        module bank.outer
        import strategy Inner from bank.inner
        strategy Outer
            gives Text
            do
                give "a"
    """)
    assert bank.touba("check", "src/bank/inner.tb").exit_code == 1
    report = bank.report()
    assert report["ok"]
    assert "strategy:bank.inner/Inner" in report["entries"]


def test_in_a_mere_folder_only_programs_that_share_a_module_count(bank, tmp_path):
    loose = re.sub(r"src/bank/|bank\.", "", SOURCES + SIDE_DOOR)
    write_files(tmp_path / "loose", loose)
    (tmp_path / "loose/scratch.tb").write_text("not Touba at all\n")
    bank.rules(HOLDS | {"tool": "tool:tools/Pay"})
    report = bank.report(str(tmp_path / "loose/app.tb"), "--rules", "touba.rules.json")
    assert (report["rules"][0]["verdict"], report["diagnostics"]) == ("violated", [])


# The rules file


@pytest.mark.parametrize(
    ("change", "marked", "said"),
    [
        ({"aprovals": 2}, '"aprovals"', "Did you mean `approvals`?"),
        ({"approvals": 0}, "0", "must be at least 1"),
        ({"approvals": None}, '"Large ones are signed"', "This rule demands nothing."),
        ({"never": True}, '"approvals"', "`never` forbids the call"),
        ({"tool": "tool:bank.app/Pay"}, '"tool:bank.app/Pay"', f"Did you mean `{PAY}`?"),
        ({"entry": "skill:bank.app/Settle"}, '"skill:bank.app/Settle"', "`strategy:bank.app/Settle`?"),
        ({"shown": ["payment.cent"]}, "cent", "Did you mean `cents`?"),
        ({"shown": []}, '"shown"', "must not be empty"),
        ({"not_from_model": ["cents"]}, "cents", "`Pay` has no parameter `cents`."),
        ({"shown": ["payment.kind.wire"]}, "wire", "`Kind` is not a record"),
        ({"when": '"a\\"" == "b" or payment.cent > 1'}, "cent", "`Payment` has no field `cent`."),
        ({"when": "payment.cents >"}, ">", "Expected a value"),
        ({"when": "payment.cents"}, "payment.cents", "must be a `Boolean`, but this is `Int`"),
        ({"when": "payment.cents > Lrge"}, "Lrge", "Did you mean `Large`?"),
        ({"when": "true\nor false"}, "true\\nor false", "one line"),
    ],
)
def test_a_mistake_in_a_rule_is_marked_and_gives_no_verdict(bank, change, marked, said):
    bank.rules({key: value for key, value in (HOLDS | change).items() if value is not None})
    done = bank.touba("verify")
    assert (done.exit_code, done.stdout) == (2, "")
    ((line, carets),) = re.findall(r"(?m)^ *\d+ \| (.*)\n *\| ( *\^+)", done.stderr)
    assert line[carets.index("^") : len(carets)] == marked
    assert said in done.stderr


def test_two_rules_cannot_share_a_name(bank):
    bank.rules(HOLDS, HOLDS)
    done = bank.touba("verify")
    assert (done.exit_code, done.stderr.count("An earlier rule has this name.")) == (2, 1)


def test_a_byte_order_mark_and_crlf_change_nothing(bank):
    bank.rules(HOLDS, BROKEN)
    clean = bank.touba("verify")
    for path in [*bank.folder.rglob("*.tb"), *bank.folder.glob("*.json")]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    done = bank.touba("verify")
    assert (done.exit_code, done.stdout, done.stderr) == (1, clean.stdout, clean.stderr)


@pytest.mark.parametrize(
    "arguments",
    [
        ["gone.tb"],
        ["gone.json"],
        ["--rules", "gone.json"],
        ["--manifest", "gone.json"],
        ["--witnesses", "touba.rules.json/x"],
    ],
)
def test_a_path_that_cannot_be_used_is_named(bank, arguments):
    bank.rules(BROKEN)
    done = bank.touba("verify", *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert arguments[-1] in done.stderr


# Findings


def test_findings_are_those_of_the_named_files_and_fail_only_on_request(bank):
    bank.add(DIVIDING)
    assert bank.report("src/bank/app.tb", "--deny-warnings")["ok"]
    report = bank.report("src/bank/split.tb")
    (finding,) = report["findings"]
    assert (report["ok"], finding["code"], finding["witness"]) == (True, "RuntimeFailurePossible", None)
    where = finding["source_ref"]
    assert (Path(where["source_id"]).name, where["start_line"]) == ("split.tb", 5)
    assert not bank.report("--deny-warnings")["ok"]


def test_a_named_library_is_searched_from_the_entries_that_import_it(bank):
    bank.add(DIVIDING.replace("strategy", "function"))
    bank.add("""
        # file: src/bank/share.tb
        module bank.share
        import function Split from bank.split
        strategy Share
            takes cents as Int, people as Int
            gives Int
            do
                Split
                    with cents as cents
                    with people as people
                    into each_one
                give each_one
    """)
    bank.rules()
    report = bank.report("src/bank/split.tb")
    assert report["entries"] == ["strategy:bank.share/Share"]
    assert codes(report["findings"]) == ["RuntimeFailurePossible"]


def test_a_comment_accepts_its_code_on_its_statement_and_formatting_keeps_that(bank):
    comment = "#touba: accept RuntimeFailurePossible because the form asks for two"
    bank.add(DIVIDING.replace("give cents", f"{comment}\n            give    cents"))
    assert bank.touba("fmt", "src").exit_code == 0
    report = bank.report("--deny-warnings")
    assert (report["ok"], [one["reason"] for one in report["accepted"]]) == (True, ["the form asks for two"])
    for old, new in [
        ("RuntimeFailurePossible", "BranchNeverTaken"),
        ("two\n", "two\n        bind _a as Int = 1\n"),
    ]:
        bank.replace("src/bank/split.tb", old, new)
        report = bank.report()
        assert codes(report["findings"] + report["warnings"]) == [
            "RuntimeFailurePossible",
            "AcceptCommentUnused",
        ]
        bank.replace("src/bank/split.tb", new, old)


def test_no_comment_accepts_a_rule(bank):
    bank.rules(BROKEN)
    bank.replace("src/bank/app.tb", "        Pay\n", "        Pay  # touba: accept RuleViolated because so\n")
    report = bank.report()
    assert (report["rules"][0]["verdict"], codes(report["warnings"])) == (
        "violated",
        ["AcceptCommentInvalid"],
    )


# Witnesses and output


def test_witnesses_pass_as_written_and_replace_only_earlier_witnesses(bank):
    bank.add(DIVIDING)
    bank.rules(BROKEN, BROKEN | {"name": "../medium ones: too"})
    folder = bank.folder / "tests/found"
    folder.mkdir(parents=True)
    own = folder / "rule-medium-ones-too.scenario.json"
    own.write_text('{"description": "Mine."}')
    for _ in range(2):
        report = bank.report("--witnesses", "tests/found")
        paths = [Path(one["witness"]) for one in report["rules"] + report["findings"]]
        assert [path.name.removesuffix(".scenario.json") for path in paths] == [
            "rule-medium-ones-too-2",
            "rule-medium-ones-too-3",
            "runtime-failure-possible-split-give-cents-people",
        ]
        assert set(folder.iterdir()) == {own, *paths}
    assert own.read_text() == '{"description": "Mine."}'
    played = bank.touba("test", *map(str, paths))
    assert played.exit_code == 0, played.output


def test_a_witness_is_named_after_a_rule_in_any_script(bank):
    bank.rules(*(BROKEN | {"name": name} for name in ("Большой платёж", "支払いが大きい", "額" * 200)))
    paths = [Path(rule["witness"]) for rule in bank.report("--witnesses", "found")["rules"]]
    assert [path.name.removesuffix(".scenario.json") for path in paths if path.exists()] == [
        "rule-большой-платёж",
        "rule-支払いが大きい",
        "rule-" + "額" * 25,
    ]


def test_a_counterexample_is_told_in_order(bank):
    bank.rules({"name": "Two sign", "tool": PAY, "when": "payment.cents == 1234", "approvals": 2})
    steps = re.findall(r"(?m)^ +\d+\. (.*)", bank.touba("verify").stderr)
    payment = r'\{kind: "\w+", cents: 1234\}'
    expected = [
        rf"Settle\(payment: {payment}\) starts",
        rf'.* with the role "boss" is shown {payment}: approved',
        rf"Pay\(payment: {payment}\) gives .*",
        "The run succeeds",
    ]
    assert re.fullmatch("\n".join(expected), "\n".join(steps)), steps


def test_sarif_has_a_violated_rule_as_an_error_and_a_finding_as_a_warning(bank):
    bank.add(DIVIDING)
    bank.rules(HOLDS, BROKEN)
    done = bank.touba("verify", "--output-format", "sarif")
    results = json.loads(done.stdout)["runs"][0]["results"]
    assert (done.exit_code, done.stderr) == (1, "")
    assert [(one["ruleId"], one["level"]) for one in results] == [
        ("RuleViolated", "error"),
        ("RuntimeFailurePossible", "warning"),
    ]
    assert "cents: 1000" in results[0]["message"]["text"]
