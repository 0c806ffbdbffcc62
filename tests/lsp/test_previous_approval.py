"""The editor's warning on `distinct_from "previous"` counts the callers in other files."""

from tests.authority.analysed import approve, call, composer
from tests.lsp.test_callers import write

DESK = "module desk\n\n" + composer("skill Second", approve("_yes", 'distinct_from as "previous"'), uses="")
RUN = composer("strategy Run", call("Second", "_done"), uses="Second")


async def test_it_goes_once_another_file_asks_for_an_approval_first(editor, tmp_path):
    imports = "module app\n\nimport skill Second from desk\n\n"
    desk = write(tmp_path, {"src/desk.tb": DESK, "src/app.tb": imports + RUN})
    app = desk.with_name("app.tb")
    await editor.start(tmp_path)
    editor.open(desk)
    [warning] = await editor.expect(desk, "NoPreviousApproval")
    assert warning.range == editor.range(desk, "human.approve")
    editor.open(app)
    first = "        human.approve\n            with context as n\n            into _first\n"
    editor.replace(app, "    do\n", f"    do\n{first}")
    await editor.expect(desk)
