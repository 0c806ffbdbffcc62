"""Seeing what went wrong in the run view: a model's refused reply, and a handler's traceback."""

from playwright.sync_api import expect

from tests.crashing import LINE, MESSAGE, plant_crash
from tests.editors.vscode.running import View, open_form
from tests.lsp.bank import SECRET, Bank
from tests.runtime.plugins.mock_server import completion, counted, deciding, serving
from tests.stored import stored_bytes

CHATTER = "Sure! I will <b>look the price up</b> now."


def test_a_traceback_leads_to_its_line_and_a_row_has_its_exchange(vscode, tmp_path, monkeypatch):
    plant_crash(bank := Bank(tmp_path / "bank"))
    quote = deciding(action="select_capability", target_ref="tool:bank/Quote", arguments={"cents": 7})
    with serving(monkeypatch) as server:
        server.replies = [counted(completion(CHATTER), 1200, 11), counted(quote, 1290, 24)]
        window = vscode(bank.root, settings={"touba.model": "openai:tiny"})
        view = open_form(window, "src/bank.tb", "strategy Delegate")
        view.fill(cents="7")
        view.button("Run").click()
        expect(view.failure).to_contain_text("ToolHandlerNonZeroExit", timeout=120_000)

    traceback = view.part("Traceback")
    expect(traceback).to_contain_text(f"LookupError: {MESSAGE} [x](command:y) ##[error] [redacted-secret]")
    traceback.get_by_role("link", name=f'File "handler.py", line {LINE}, in price').click()
    expect(window.page.get_by_role("tab", name="handler.py")).to_have_attribute("aria-selected", "true")
    window.expect_cursor(LINE)

    def expect_exchange(view):
        expect(view.row("Asked tiny again")).to_contain_text("1,290 tokens in, 24 out")
        view.row("1,200 tokens in, 11 out").click()
        exchange = view.part("Exchange with the model")
        expect(exchange).to_contain_text("The model's reply is not JSON.")
        expect(exchange).to_contain_text(CHATTER)
        exchange.get_by_text("Prompt: system message").click()
        expect(exchange).to_contain_text("Its responsibility: Find the price.")

    expect_exchange(view)

    # The exchange comes back from the journal. The traceback was nowhere.
    window.reload()
    view = View(window, "run")
    expect_exchange(view)
    expect(view.part("Traceback")).to_have_count(0)
    # This is all that VS Code has written for the window, with its logs.
    stored = stored_bytes(tmp_path.parent / "vscodecurrent")
    assert b"ToolHandlerNonZeroExit" in stored
    assert not any(text.encode() in stored for text in (MESSAGE, CHATTER, SECRET))
    assert MESSAGE.encode() not in stored_bytes(bank.root)
