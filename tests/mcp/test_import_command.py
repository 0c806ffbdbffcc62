"""`touba import mcp` against the local server: the first import, importing again, and `--check`."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.cli.screen import Screen
from tests.mcp.importing import bindings, contents, replace_in, touba
from tests.mcp.local import tool
from touba_core.manifest.mcp.binding import Server
from touba_core.runner.mcp_import.request import is_same_host_or_program

WRITE = {"kind": "external_write", "retry_mode": "none"}
PAY = tool("send_payment", account="string", amountCents="integer") | {"description": "Pays."}
BALANCE = tool("get_balance", account="string") | {"annotations": {"readOnlyHint": True}}
UNTYPED = {"name": "anything", "inputSchema": {"properties": {"x": {"not": {}}}, "required": ["x"]}}
UNTYPED["inputSchema"]["type"] = "object"
APPROVAL = '    # Finance asked for this.\n    human.approve\n        with role as "cfo"\n'
TOKEN = "pretend-token-4711"


@pytest.fixture
def server(http_server):
    http_server.configure(tools=[BALANCE, PAY], page_size=1)
    return http_server


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "le projet é").mkdir()
    return folder


def imported(root, *arguments, status=0):
    return touba(root, "import", "mcp", "bank.api", *arguments, status=status).output


def refused(root, *arguments):
    before = contents(root)
    output = imported(root, *arguments, status=2)
    assert contents(root) == before
    return output


@pytest.fixture
def source(root, server):
    """An import that its author has granted, confirmed, guarded and limited."""
    imported(root, "--url", server.server.url, "--grant", "--read-only", "get_balance")
    path = root / "src/bank/api.tb"
    path.write_text(path.read_text() + APPROVAL)
    manifest = json.loads((root / "touba.manifest.json").read_text())
    manifest["bindings"]["tool:bank.api/SendPayment"] |= {
        "approval_policy": {"role": "cfo"},
        "payload_constraints": {"input": {"amount_cents": {"max": 500}}},
        "timeout_ms": 1234,
    }
    (root / "touba.manifest.json").write_text(json.dumps(manifest, indent="\t"))
    return path


def step(output, words):
    return shlex.split(next(line for line in output.splitlines() if words in line).split(": touba ")[1])


def test_nothing_is_granted_unasked_and_the_next_steps_lead_to_a_call(root, server):
    server.configure(tools=[BALANCE, UNTYPED, PAY])
    output = imported(root, "--url", server.server.url)
    assert "Skipped anything: " in output
    assert set(contents(root)) == {"src/bank/api.tb", "handlers/bank/api.mcp.json", "touba.manifest.json"}
    assert {name: (one["grants"], one["effect_contract"]) for name, one in bindings(root).items()} == {
        "GetBalance": ([], WRITE),
        "SendPayment": ([], WRITE),
    }
    touba(root, "fmt", "--check", "src")
    call = [*step(output, "Call a tool"), "--inputs-json", '{"account": "ada"}']
    touba(root, *call, status=1)
    assert server.calls() == []
    touba(root, *step(output, "Grant "))
    touba(root, *step(output, "only read:"))
    touba(root, "check", "--deny-warnings")
    assert [one["effect_contract"] for one in bindings(root).values()] == [{"kind": "none"}, WRITE]
    assert "ada" in touba(root, *call).stdout


def test_a_choice_of_tools_is_remembered_and_added_to(root, server):
    assert "Did you mean `get_balance`?" in refused(root, "--url", server.server.url, "--tool", "get_balanse")
    imported(root, "--url", server.server.url, "--tool", "get_balance", "--grant")
    touba(root, "check", "--deny-warnings")
    assert "Not chosen: `send_payment`" in imported(root)
    assert list(bindings(root)) == ["GetBalance"]
    imported(root, "--tool", "SendPayment")
    assert [one["grants"] for one in bindings(root).values()] == [["network_local"], []]


def test_importing_again_changes_no_byte(root, server, source):
    before = contents(root)
    server.configure(tools=[dict(reversed(PAY.items())), BALANCE])
    assert "up to date" in imported(root)
    imported(root, "--url", server.server.url)
    assert "Unchanged" in imported(root, "--check")
    assert contents(root) == before


def test_a_changed_schema_is_reported_and_then_imported_under_the_same_guards(root, server, source):
    before, bound = contents(root), bindings(root)
    changed = tool("send_payment", account="string", amountCents="integer", memo="string")
    server.configure(tools=[BALANCE, changed | {"description": "Pays\x1b[2J."}, tool("close_account")])
    output = imported(root, "--check", status=1)
    assert "send_payment: inputSchema.properties.memo was added" in output
    assert 'send_payment: description was "Pays."' in output
    assert "\x1b" not in output
    assert contents(root) == before
    assert "close_account: the tool is new" in imported(root)
    assert "takes memo as Text" in source.read_text()
    assert source.read_text().partition("tool SendPayment")[2].endswith(APPROVAL)
    after = bindings(root)
    assert after.pop("CloseAccount")["grants"] == []
    assert after == bound
    assert '\t\t"tool:bank.api/CloseAccount"' in (root / "touba.manifest.json").read_text()
    touba(root, "check")
    imported(root, "--check")


def test_a_server_that_cannot_be_reached_is_not_a_change(root, server, source):
    server.stop()
    assert "Changed" not in refused(root, "--check")


def test_a_tool_that_is_gone_loses_no_text_silently(root, server, source):
    rule = {"name": "Once", "tool": "tool:bank.api/SendPayment", "max_calls": 1}
    (root / "touba.rules.json").write_text(json.dumps({"rules_version": "touba-rules-v1", "rules": [rule]}))
    (root / "src/bank/app.tb").write_text("module bank.app\n\nimport tool SendPayment from bank.api\n")
    server.configure(tools=[BALANCE])
    output = imported(root)
    assert list(bindings(root)) == ["GetBalance"]
    assert "#     human.approve\n" in source.read_text()
    for words in (
        '"approval_policy": {"role": "cfo"}',
        "The rule `Once`",
        "src/bank/app.tb:3 now has an error",
    ):
        assert words in output
    server.configure(tools=[BALANCE, PAY])
    imported(root)
    assert bindings(root)["SendPayment"]["grants"] == []


def test_a_constraint_or_rule_on_a_field_that_is_gone_is_kept_and_reported(root, server, source):
    rule = {"name": "Big", "tool": "tool:bank.api/SendPayment", "when": "amount_cents > 5", "approvals": 1}
    (root / "touba.rules.json").write_text(json.dumps({"rules_version": "touba-rules-v1", "rules": [rule]}))
    server.configure(tools=[BALANCE, tool("send_payment", account="string", cents="integer")])
    output = imported(root)
    assert "constraint on `amount_cents` of `SendPayment` names no field" in output
    assert "The rule `Big` names `amount_cents`" in output
    assert "amount_cents" in bindings(root)["SendPayment"]["payload_constraints"]["input"]


def test_another_server_inherits_approvals_but_no_trust(root, source, stdio_server):
    stdio_server.configure(tools=[BALANCE, PAY])
    assert "withdrawn" in imported(root, *stdio_server.server.arguments)
    assert [(one["grants"], one["effect_contract"]) for one in bindings(root).values()] == [([], WRITE)] * 2
    assert bindings(root)["SendPayment"]["approval_policy"] == {"role": "cfo"}
    assert source.read_text().endswith(f"requires process\n{APPROVAL}")


def test_the_same_host_at_another_address_keeps_its_grants_and_says_so(root, server, source):
    bound, url = bindings(root), f"{server.server.url}?version=2"
    assert "are kept, and now apply" in imported(root, "--url", url)
    for name, binding in bindings(root).items():
        assert binding["handler"]["args"][-1] == url
        assert binding | {"handler": None} == bound[name] | {"handler": None}


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("npx -y @acme/files@1.2.0 notes", "npx -y @acme/files@2.0.0 letters", True),
        ("uvx mcp-server-time==1.0", "/opt/bin/mcp-server-time --local-timezone UTC", True),
        ("python3 server.py old", ".venv/bin/python server.py new", True),
        ("docker run -i -e KEY acme/files:1", "docker run -i -e KEY acme/files:2", True),
        ("npx -y @acme/files notes", "npx -y @other/files notes", False),
        ("uv run --with httpx bank.py", "uv run --with httpx shop.py", False),
        ("python -m bank", "python -m shop", False),
        ("docker run -i -e KEY acme/files", "docker run -i -e KEY acme/bank", False),
    ],
)
def test_what_a_launcher_starts_decides_whether_grants_carry_over(old, new, is_same):
    assert is_same_host_or_program(*(Server(tuple(line.split())) for line in (old, new))) == is_same


def test_another_server_keeps_the_grants_on_request_and_gains_none(root, source, stdio_server):
    stdio_server.configure(tools=[BALANCE, PAY])
    assert "withdrawn" not in imported(root, "--keep-grants", *stdio_server.server.arguments)
    balance = bindings(root)["GetBalance"]
    assert (balance["grants"], balance["effect_contract"]) == (["network_local"], {"kind": "none"})


def test_the_description_tells_a_model_the_format_of_each_parameter(root, server):
    properties = {"dueAt": {"type": "string", "description": "In\nUTC.", "format": "date-time"}}
    server.configure(tools=[PAY | {"inputSchema": {"type": "object", "properties": properties}}])
    imported(root, "--url", server.server.url)
    described = json.dumps('Pays. `due_at`: In UTC. (format "date-time")')
    assert f"description {described}\n" in (root / "src/bank/api.tb").read_text()


def test_a_lost_hint_withdraws_the_confirmation(root, server, source):
    server.configure(tools=[BALANCE | {"annotations": {"readOnlyHint": False}}, PAY])
    assert "no longer says that `GetBalance` only reads" in imported(root)
    assert bindings(root)["GetBalance"]["effect_contract"] == WRITE
    assert bindings(root)["GetBalance"]["grants"] == ["network_local"]


def test_a_line_that_both_changed_needs_force(root, server, source):
    replace_in(source, "amount_cents as Int", "amount_cents as Float")
    server.configure(tools=[BALANCE, tool("send_payment", account="string", amountCents="string")])
    refusal = refused(root)
    assert "`takes amount_cents` of `SendPayment`" in refusal
    assert "use --force" in refusal
    imported(root, "--force")
    assert "    # takes amount_cents as Float\n    takes amount_cents as Text\n" in source.read_text()


def test_a_tool_that_the_author_deleted_stays_out(root, source):
    source.write_text(source.read_text().partition("\ntool SendPayment")[0])
    for _ in range(2):
        imported(root)
        assert list(bindings(root)) == ["GetBalance"]
    imported(root, "--all")
    assert bindings(root)["SendPayment"]["grants"] == []


def test_a_lost_record_is_written_again(root, source):
    before = contents(root)
    (root / "handlers/bank/api.mcp.json").unlink()
    assert "nothing to compare with" in refused(root, "--check")
    imported(root, "--all")
    assert contents(root) == before


@pytest.mark.parametrize("damage", [("{", "{,"), ('"process"', '"Process"')])
def test_a_damaged_manifest_is_refused_before_the_server_is_asked(root, server, source, damage):
    replace_in(root / "touba.manifest.json", *damage)
    asked = server.log("method")
    assert "Fix `touba.manifest.json` first" in refused(root)
    assert server.log("method") == asked


def test_the_authors_handler_stays_and_a_draft_is_bound(root, source):
    manifest = json.loads((path := root / "touba.manifest.json").read_text())
    own = {"kind": "process", "command": "python3", "args": ["handlers/own.py"]}
    manifest["bindings"]["tool:bank.api/GetBalance"]["handler"] = own
    manifest["bindings"]["tool:bank.api/SendPayment"] |= {"handler": own, "effect_contract": None}
    path.write_text(json.dumps(manifest))
    imported(root)
    balance, payment = bindings(root).values()
    assert (balance["handler"], balance["grants"]) == (own, ["network_local"])
    assert (payment["handler"]["args"][4], payment["effect_contract"]) == ("send_payment", WRITE)
    assert not (root / "handlers/own.py").exists()


def test_files_that_cannot_be_updated_are_left_alone(root, server):
    (root / "src/bank").mkdir(parents=True)
    (root / "src/bank/api.tb").write_text("module bank.api\n")
    assert "no import wrote it" in refused(root, "--url", server.server.url)
    (root / "src/bank/api.tb").unlink()
    (root / "handlers").write_text("")
    assert "nothing was written" in refused(root, "--url", server.server.url)
    (root / "touba.manifest.json").write_text("{")
    assert "Fix `touba.manifest.json` first" in refused(root, "--url", server.server.url)


def test_a_token_comes_from_its_handle_and_is_written_nowhere(root, server):
    server.configure(token=TOKEN)
    options = ["--url", server.server.url, "--bearer", "BANK_TOKEN"]
    assert "touba secret set BANK_TOKEN" in refused(root, *options)
    touba(root, "secret", "set", "BANK_TOKEN", "--value", TOKEN)
    assert TOKEN not in refused(root, "--url", f"{server.server.url}/{TOKEN}")
    output = imported(root, *options)
    assert bindings(root)["GetBalance"]["secrets"] == []
    imported(root, "--url", server.server.url, "--grant")
    touba(root, "check", "--deny-warnings")
    touba(root, *step(output, "Call a tool"), "--inputs-json", '{"account": "ada"}')
    holders = [name for name, content in contents(root).items() if TOKEN.encode() in content]
    assert holders == [".touba/state/secrets.local.json"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name its server"),
        (["--url", "URL?api_key=hunter2"], "looks like a key"),
        (["--env", "GITHUB_TOKEN=hunter2", "--", "true"], "looks like a key"),
        (["--url", "URL", "--", "true"], "either"),
        (["--", "true --stdio"], "without the quotes"),
        (["true"], "goes after `--`"),
        (["--url", "URL", "--check", "--grant"], "writes nothing"),
        (["--url", "URL", "--read-only", "nope"], "no tool `nope`"),
    ],
)
def test_bad_usage_is_refused(root, server, arguments, words):
    output = refused(root, *(one.replace("URL", server.server.url) for one in arguments))
    assert words in output
    assert "hunter2" not in output


def test_credentials_in_a_url_and_bad_names_are_refused(root, server):
    url = server.server.url
    assert "hunter2" not in refused(root, "--url", url.replace("//", "//ada:hunter2@"))
    assert "not a module's name" in touba(root, "import", "mcp", "../x", "--url", url, status=2).output
    assert server.log("method") == []


def test_a_terminal_asks_before_it_confirms_or_grants(root, server):
    with Screen(root, "import", "mcp", "bank.api", "--url", server.server.url) as screen:
        screen.wait_for("Bind them as read-only? (yes or no) ")
        screen.type("no\n")
        screen.wait_for("Grant that? (yes or no) ")
        screen.type("yes\n")
        screen.wait_for("Next:")
    granted = [(one["grants"], one["effect_contract"]) for one in bindings(root).values()]
    assert granted == [(["network_local"], WRITE)] * 2


def test_help_does_not_load_the_client():
    code = (
        "import sys; from touba_core.cli.main import main; main(['--help'], standalone_mode=False); "
        "sys.exit('mcp' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, "\n  import " in done.stdout) == (0, True), done.stderr


def test_an_option_after_the_servers_command_is_pointed_out(root, stdio_server):
    stdio_server.configure(tools=[BALANCE, PAY])
    command = [*stdio_server.server.arguments, "--tool", "x"]
    assert "The server gets `--tool`" in imported(root, *command)
    assert "Warning" not in imported(root, *command)
    assert "go before `--`" in refused(root, *command, "--check")


def test_a_check_of_another_server_says_how_to_import_that_one(root, source, stdio_server):
    stdio_server.configure(tools=[PAY])
    arguments = ["import", "mcp", "bank.api", "--project", root, "--check", *stdio_server.server.arguments]
    touba(root.parent, *step(touba(root.parent, *arguments, status=1).output, "Review that"))
    assert "Unchanged" in imported(root, "--check")
    assert list(bindings(root)) == ["SendPayment"]


def test_a_damaged_record_has_one_warning_for_all_its_tools(root, source):
    replace_in(root / "handlers/bank/api.mcp.json", '"module"', "<<<<<<<")
    assert touba(root, "check").output.count("warning[McpRecordInvalid]") == 1
