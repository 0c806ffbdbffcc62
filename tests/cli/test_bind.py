"""`touba bind`, by flags and in a real terminal."""

import json
from textwrap import dedent

import pytest

from tests.cli.screen import Screen

SOURCE = dedent("""\
    module pay.app

    memory Ledger

    tool Balance
        takes account as Text
        gives Int
        requires network, secret_read
        secrets BANK_KEY

    tool Send
        takes cents as Int
        gives Text
        requires network, memory_write
        uses memory Ledger write
        human.approve
            with role as "treasurer"

    skill Look
        description "Looks up a balance."
        takes account as Text
        gives Int
        uses Balance
        do
            Balance
                with account as account
                into found
            give found

    agent Clerk
        description "Looks accounts up."
        responsibility "Find the balance."
        takes account as Text
        gives Int
        uses Look
        callable_by strategy Main

    strategy Main
        takes account as Text
        gives Int
        uses Clerk
        do
            Clerk
                with account as account
                into found
            give found
    """)
QUOTE = dedent("""
    strategy Quote
        gives Int
        uses Rate
        do
            Rate
                into rate
            give rate
    """)
APP, MANIFEST, PROFILE = "src/pay/app.tb", "touba.manifest.json", "touba.secrets.dev.json"
BALANCE, SEND, CLERK = "tool:pay.app/Balance", "tool:pay.app/Send", "agent:pay.app/Clerk"
STUB = "handlers/pay/app/balance.handler.py"
ANSWERS = ("--read-only", "Balance", "--writes", "Send", "--yes")
RUN = ("run", "--inputs-json", '{"account": "a"}')
WRITES, KEY, CONSENT = "save something? (yes or no) ", "(yes, or Enter for no) ", "these files? (yes or no) "


class Project:
    def __init__(self, folder, run):
        self.folder, self._run = folder, run
        self.write(APP, SOURCE)
        self.set_language("python")

    def set_language(self, language):
        sdk = "touba-sdk" if language == "python" else "@touba/sdk"
        value = {"project_version": "touba-project-v1", "language": language, "sdk": sdk}
        self.write("touba.project.json", json.dumps(value | {"artifact_layout": "touba-artifacts-v1"}))

    def touba(self, *arguments, code=0, folder="."):
        done = self._run(*arguments, cwd=self.folder / folder)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text.encode())

    def edit(self, name, old, new):
        text = (self.folder / name).read_bytes().decode()
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def json(self, name=MANIFEST):
        return json.loads((self.folder / name).read_bytes())

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def refuses(self, *arguments):
        before = self.contents()
        said = self.touba("bind", *arguments, code=2)
        assert self.contents() == before
        return said


@pytest.fixture
def project(tmp_path_factory, shop):
    return Project(tmp_path_factory.mktemp("my päy"), shop.touba)


def reply(screen, question, line):
    screen.wait_for(question)
    screen.type(f"{line}\n")


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_after_binding_by_flags_a_run_goes_through_an_agent_to_a_tool_with_a_secret(project, language):
    project.set_language(language)
    assert "touba secret set BANK_KEY" in project.touba("bind", *ANSWERS, folder="src/pay")
    project.touba("secret", "set", "BANK_KEY", "--value", "s3cret-value")
    assert project.touba(*RUN, "--output", "result").startswith("0\n")
    project.touba("check", "--deny-warnings")

    balance, send = project.json()["bindings"].values()
    assert (balance["grants"], balance["secrets"]) == (["network", "secret_read"], ["BANK_KEY"])
    assert send["memories"] == [{"ref": "memory:pay.app/Ledger", "access": "write"}]
    assert [one["effect_contract"] for one in (balance, send)] == [
        {"kind": "none"},
        {"kind": "external_write", "retry_mode": "none"},
    ]
    before = project.contents()
    assert "Every tool is bound" in project.touba("bind", *ANSWERS)
    assert project.contents() == before
    assert project.folder.name not in str([project.json(), project.json(PROFILE)])


def test_a_terminal_is_shown_the_requirements_and_asked_with_no_default(project, snapshot):
    project.touba("secret", "set", "BANK_KEY", "--value", "s3cret-value")
    with Screen(project.folder, "bind") as screen:
        for question, line in [(WRITES, ""), (WRITES, "n"), (WRITES, "yes"), (KEY, "y"), (CONSENT, "y")]:
            reply(screen, question, line)
        assert screen.exit_code() == 0
    assert screen.text == snapshot
    assert project.json()["bindings"][SEND]["effect_contract"]["retry_mode"] == "idempotency_key"
    project.touba(*RUN)


@pytest.mark.parametrize(("keys", "code"), [("no\n", 1), ("\x04", 1), ("\x03", 130)])
def test_declining_writes_nothing_and_what_was_typed_ahead_is_no_consent(project, keys, code):
    before = project.contents()
    with Screen(project.folder, "bind", "Send", "--writes", "Send") as screen:
        screen.type("yes\n")
        screen.wait_for(CONSENT)
        screen.type(keys)
        assert screen.exit_code() == code
    assert "Nothing was written." in screen.text
    assert project.contents() == before


def test_consent_does_not_cover_a_requirement_that_was_added_during_the_question(project):
    with Screen(project.folder, "bind", "Send") as screen:
        reply(screen, WRITES, "y")
        reply(screen, KEY, "")
        screen.wait_for(CONSENT)
        project.edit(APP, "network, memory_write", "network, memory_write, process")
        before = project.contents()
        screen.type("y\n")
        assert screen.exit_code() == 2
    assert "changed while you were being asked" in screen.text
    assert project.contents() == before


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((), "`Balance` and `Send` can write outside the run, with one of:\n  --read-only TOOL"),
        (("--writes", "Send", "--yes"), "whether `Balance` can write"),
        (("--read-only", "Balance,Send"), "Add --yes"),
        (("Sned", "--yes"), "no tool `Sned`. Did you mean `Send`?"),
        (("--read-only", "Send", "--writes", SEND), "both --read-only and --writes"),
        (("Send", *ANSWERS), "`Balance`, which is not among the tools to bind"),
        (("--manifest", "../outside.json", *ANSWERS), "outside the project"),
        (("--manifest", "touba.project.json", *ANSWERS), "Fix `touba.project.json` first."),
    ],
)
def test_missing_or_wrong_answers_write_nothing(project, arguments, said):
    assert said in project.refuses(*arguments)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (MANIFEST, '{\n"bindings": {,', "Fix `touba.manifest.json` first. Line 2"),
        (MANIFEST, '{"manifest_version": "touba-manifest-v1", "bindings": []}', "at bindings"),
        (PROFILE, "[]", "Fix `touba.secrets.dev.json` first."),
        ("src/pay/other.tb", "module pay.other\n\ntool\n", "src/pay/other.tb:3"),
        ("handlers/touba_tools.py", "mine = 1\n", "was not generated"),
        ("handlers/pay", "", "under a file"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_nothing_is_written(project, name, text, said):
    project.write(name, text)
    assert said in project.refuses(*ANSWERS)


def test_an_error_stops_only_the_tools_whose_requirements_it_could_hide(project):
    project.write("src/pay/other.tb", "module pay.other\n\nimport tool Balance from pay.app\n\nagent\n")
    project.touba("bind", "Send", "--writes", "Send", "--yes")
    assert "src/pay/other.tb:5" in project.refuses("Balance", "--read-only", "Balance", "--yes")


def test_a_source_outside_src_is_bound_only_by_name(project):
    project.write("sketches/idea.tb", "module idea\n\ntool Dream\n    gives Text\n")
    project.write("sketches/broken.tb", "module broken\n\ntool\n")
    project.touba("bind", *ANSWERS)
    assert list(project.json()["bindings"]) == [BALANCE, SEND]
    project.touba("bind", "Dream", "--read-only", "Dream", "--yes")
    assert "tool:idea/Dream" in project.json()["bindings"]


def test_an_agent_of_an_imported_module_gets_its_scope(project):
    library, _, strategy = SOURCE.partition("strategy Main\n    takes")
    project.write(
        "src/pay/lib.tb",
        library.replace("pay.app", "pay.lib").replace("strategy Main", "strategy pay.app.Main"),
    )
    project.write(
        APP, f"module pay.app\n\nimport agent Clerk from pay.lib\n\nstrategy Main\n    takes{strategy}"
    )
    project.touba("bind", *ANSWERS)
    assert project.json()["agent_secret_scopes"] == {"agent:pay.lib/Clerk": ["BANK_KEY"]}


def test_only_the_tools_that_the_project_uses_of_a_package_are_bound(project):
    tools = "module acme.fx\n" + "".join(f"\ntool {name}\n    gives Int\n" for name in ("Rate", "Unused"))
    project.write("packages/acme.fx/src/acme/fx.tb", tools)
    package = {"name": "acme.fx", "exports": {"tools": ["tool:acme.fx/Rate", "tool:acme.fx/Unused"]}}
    project.write("packages/acme.fx/touba.package.json", json.dumps(package))
    listed = [{"manifest": "packages/acme.fx/touba.package.json", "version": "1.0.0"}]
    project.write("touba.project.json", json.dumps(project.json("touba.project.json") | {"packages": listed}))
    project.write(APP, "module pay.app\n\nimport tool Rate from acme.fx\n" + QUOTE)
    project.touba("bind", "--read-only", "Rate", "--yes")
    assert list(project.json()["bindings"]) == ["tool:acme.fx/Rate"]
    project.touba("run")


def test_the_manifest_and_profile_of_a_prepared_project_are_the_ones_that_its_plan_names(project):
    plan = {"run_plan_schema_version": "touba-run-plan-v1", "entry_ref": "strategy:pay.app/Main", "air": "a"}
    plan |= {"manifest": MANIFEST, "secrets_profile": "../../../config/keys.json"}
    project.write(".touba/build/dev/touba.run-plan.json", json.dumps(plan))
    project.write(f".touba/build/dev/{MANIFEST}", '{"manifest_version": "touba-manifest-v1"}')
    assert "touba secret set BANK_KEY" in project.touba("bind", *ANSWERS)
    project.touba("secret", "set", "BANK_KEY", "--value", "s3cret-value")
    project.touba(*RUN)
    assert not any((project.folder / name).exists() for name in (MANIFEST, PROFILE))


def test_a_tool_that_seems_renamed_is_told_of_its_old_binding(project):
    project.touba("bind", *ANSWERS)
    project.edit(APP, "tool Send", "tool Sends")
    assert f"if this was {SEND}, correct that key" in project.refuses()


def test_a_write_that_fails_undoes_the_earlier_ones(project):
    assert "cannot be written" in project.refuses("--manifest", f"{'m' * 300}.json", *ANSWERS)


def test_a_reviewed_binding_is_widened_only_when_it_is_named_or_agreed_to(project):
    project.touba("bind", *ANSWERS)
    project.write(STUB, "mine")
    project.edit(APP, "secrets BANK_KEY", "secrets BANK_KEY, FX_KEY")
    project.edit(APP, "network, memory_write", "network, memory_write, process")
    before = project.json()
    assert f"name it: touba bind {BALANCE}" in project.touba("bind", "--yes")
    assert project.json() == before
    assert "already bound with another effect" in project.refuses("Send", "--read-only", "Send", "--yes")

    with Screen(project.folder, "bind") as screen:
        for question, line in [
            ("these too? (yes or no) ", "n"),
            ("these too? (yes or no) ", "y"),
            (CONSENT, "y"),
        ]:
            reply(screen, question, line)
        assert screen.exit_code() == 0
    before["bindings"][SEND]["grants"].append("process")
    assert project.json() == before

    project.touba("bind", "Balance", "--yes")
    assert project.json()["agent_secret_scopes"] == {CLERK: ["BANK_KEY", "FX_KEY"]}
    assert list(project.json(PROFILE)["secrets"]) == ["BANK_KEY", "FX_KEY"]
    assert (project.folder / STUB).read_text() == "mine"


def test_an_agent_gets_a_secret_only_for_a_tool_that_it_reaches(project):
    project.write(
        APP, SOURCE + "\ntool Audit\n    gives Text\n    requires secret_read\n    secrets BANK_KEY\n"
    )
    project.touba("bind", "Audit", "--read-only", "Audit", "--yes")
    assert "agent_secret_scopes" not in project.json()


def test_drafts_are_finished_in_place_and_what_exists_is_kept(project):
    project.touba("manifest", "generate", APP, "--out", MANIFEST)
    project.edit(MANIFEST, "5000", "77")
    project.write(MANIFEST, "\ufeff" + json.dumps(project.json(), indent="\t").replace("\n", "\r\n"))
    profile = (
        '{"secrets_version": "touba-secrets-v1", "secrets": {"BANK_KEY": {"source": "env", "name": "K"}}}'
    )
    project.write(PROFILE, profile)
    said = project.touba("bind", "Balance", "--read-only", "Balance", "--yes")
    assert "does not load while it has a draft binding for `Send`" in said
    assert "secret set" not in said
    project.touba("bind", *ANSWERS)
    text = (project.folder / MANIFEST).read_bytes().decode()
    assert (text[0], text.count("\n"), "  " in text) == ("\ufeff", text.count("\r\n"), False)
    assert project.json()["bindings"][BALANCE]["timeout_ms"] == 77
    assert (project.folder / PROFILE).read_text() == profile
    project.touba("check", "--deny-warnings")


def test_a_handler_that_was_written_first_is_bound_and_kept(project):
    project.write(STUB, "mine")
    assert f"Keep   {STUB}" in project.touba("bind", *ANSWERS)
    assert (project.folder / STUB).read_text() == "mine"
    assert project.json()["bindings"][BALANCE]["handler"]["args"] == [STUB]


def test_with_no_project_file_the_language_is_stated_once(project):
    (project.folder / "touba.project.json").unlink()
    assert "--language python" in project.refuses(*ANSWERS)
    project.touba("bind", "Send", "--writes", "Send", "--language", "js", "--yes")
    project.touba("bind", *ANSWERS)
    assert project.json()["bindings"][BALANCE]["handler"]["command"] == "node"


def test_tools_of_one_name_are_told_apart_by_their_refs(project):
    project.write("src/pay/mail.tb", "module pay.mail\n\ntool Send\n    takes text as Text\n    gives Text\n")
    assert f"Give `{SEND}` or `tool:pay.mail/Send`" in project.refuses("Send")
    project.touba("bind", "tool:pay.mail/Send", "--idempotent", "pay.mail/Send", "--yes")
    assert list(project.json()["bindings"]) == ["tool:pay.mail/Send"]


def test_an_unused_tool_is_bound_in_a_module_that_compiles_only_through_its_importer(project):
    agent = (
        'agent Judge\n    responsibility "Judge."\n    gives Text\n    callable_by strategy pay.top.Start\n'
    )
    project.write("src/pay/judge.tb", f"module pay.judge\n\n{agent}")
    mark = "type Mark\n    points is Int min 3\n\ntool Grade\n    gives Mark\n\ntool Used\n    gives Text\n"
    project.write("src/pay/desk.tb", f"module pay.desk\n\nimport agent Judge from pay.judge\n\n{mark}")
    start = 'strategy Start\n    gives Text\n    uses Used\n    do\n        give ""\n'
    project.write("src/pay/top.tb", f"module pay.top\n\nimport tool Used from pay.desk\n\n{start}")
    assert "ImportDeclarationNotFound" in project.touba(
        "compile", "src/pay/desk.tb", "--out", "a.air.json", code=1
    )
    project.touba("bind", "Grade", "--read-only", "Grade", "--yes")
    assert "return Mark(points=3)" in (project.folder / "handlers/pay/desk/grade.handler.py").read_text()


APPROVED = dedent("""
    tool Rate
        gives Int

    tool Save
        gives Int
        requires filesystem_write

    tool Wire
        gives Int

    skill Transfer
        gives Int
        uses Wire
        do
            Wire
                into sent
            give sent

    strategy Settle
        uses Rate
        uses Transfer
        do
            Rate
                into before
            if before > 1
                human.approve
                    with context as before
                    into approval
            Transfer
                into sent
            Rate
                into after
    """)


def test_a_tool_that_seems_to_write_is_not_bound_as_read_only_without_a_warning(project):
    project.write(APP, SOURCE + APPROVED)
    said = project.refuses("--read-only", "Balance,Send,Rate,Save,Wire")
    [warning] = (line for line in said.splitlines() if line.startswith("Warning: "))
    for words in (
        "is sent again after a crash",
        "`Send` requires `memory_write` and needs an approval for each call.",
        "`Save` requires `filesystem_write`.",
        "`Wire` is called after an approval in `Settle`.",
    ):
        assert words in warning
    assert not any(name in warning for name in ("Balance", "Rate"))
    assert "Warning" not in project.touba(
        "bind", "--read-only", "Balance,Rate", "--writes", "Send,Save,Wire", "-y"
    )
