"""Every view of a tool counts its callers in other files, or says that it could not."""

import pytest

from tests.authority.analysed import TAKES, approve, call, composer
from tests.lsp.editor import uri_of
from tests.lsp.test_authority import titles_once

PAY = "tool:till/Pay"
TILL = "\n".join(
    [
        "module till\n",
        f"tool Pay\n{TAKES}    requires secret_read\n    secrets TILL_KEY\n",
        composer("skill Send", call("Pay", "paid"), uses="Pay"),
        composer("skill Checked", approve("yes"), call("Send", "sent"), uses="Send"),
    ]
)
SAFE = "\n".join(
    [
        "module till\n",
        f"tool Pay\n{TAKES}",
        composer("skill Checked", approve("yes"), call("Pay", "paid"), uses="Pay"),
    ]
)


def caller(module, name, callee="tool Pay", *, source="till"):
    used = callee.split()[1]
    body = composer(f"strategy {name}", call(used, "result"), uses=used)
    return f"module {module}\n\nimport {callee} from {source}\n\n{body}"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root / next(iter(files))


async def drawn(editor, path, ref=None):
    command = "touba.graph" if ref else "touba.map"
    return (await editor.execute(command, {"uri": uri_of(path), "ref": ref}))["drawing"]


def routes(drawing):
    return {
        tuple(edge[end].rpartition("/")[2] for end in ("from", "to")): edge["route"]
        for edge in drawing["edges"]
    }


def node(drawing, label):
    return next(one for one in drawing["nodes"] if one["label"] == label)


async def lens_on_pay(editor, path):
    return (await titles_once(editor, path, lambda titles: "tool Pay" in titles))["tool Pay"][0]


async def test_the_graph_the_map_and_the_lens_agree_on_a_caller_in_another_file(editor, tmp_path):
    till = write(tmp_path, {"src/till.tb": SAFE, "src/kiosk.tb": caller("kiosk", "Quick")})
    kiosk = till.with_name("kiosk.tb")
    await editor.start(tmp_path)
    editor.open(till)
    graph, whole = await drawn(editor, till, PAY), await drawn(editor, till)
    assert await lens_on_pay(editor, till) == "Reached from 2 declarations, 1 with no approval"
    assert routes(graph) == {("Checked", "Pay"): "guarded", ("Quick", "Pay"): "open"}
    assert (node(graph, "Quick")["location"]["uri"], graph["notices"]) == (uri_of(kiosk), [])
    for drawing in (graph, whole):
        verdicts = ["With no approval from Quick.", "Behind an approval from Checked."]
        assert node(drawing, "Pay")["details"][-2:] == verdicts
    assert whole["notices"] == [{"kind": "open", "text": "Pay is also reached with no approval from Quick."}]

    editor.open(kiosk)
    editor.replace(
        kiosk, "    do\n", "    do\n" + "".join(f"        {line}\n" for line in approve("yes").split("\n"))
    )
    assert set(routes(await drawn(editor, till, PAY)).values()) == {"guarded"}


async def test_an_edge_is_open_if_another_file_goes_round_the_approval_before_it(editor, tmp_path):
    till = write(tmp_path, {"src/till.tb": TILL})
    await editor.start(tmp_path)
    assert routes(await drawn(editor, till))["Send", "Pay"] == "guarded"
    write(tmp_path, {"src/kiosk.tb": caller("kiosk", "Quick", "skill Send")})
    assert routes(await drawn(editor, till)) == {("Checked", "Send"): "guarded", ("Send", "Pay"): "open"}

    # Until that file can be searched, nothing says that only an approved call leads to the edge.
    write(tmp_path, {"src/kiosk.tb": caller("kiosk", "Quick", "skill Send") + "type\n"})
    assert routes(await drawn(editor, till)) == {("Checked", "Send"): "guarded", ("Send", "Pay"): None}


async def test_an_imported_tool_and_a_shared_secret_have_the_callers_of_the_whole_project(editor, tmp_path):
    other = f"module other\n\ntool Peek\n{TAKES}    requires secret_read\n    secrets TILL_KEY\n\n"
    files = {
        "src/desk.tb": caller("desk", "Careful", "skill Checked").replace(
            "\n\n", "\n\nimport tool Pay from till\n", 1
        ),
        "src/till.tb": TILL,
        "src/kiosk.tb": caller("kiosk", "Quick"),
        "src/other.tb": other + composer("strategy Snoop", call("Peek", "seen"), uses="Peek"),
    }
    desk = write(tmp_path, files)
    await editor.start(tmp_path)
    editor.open(desk)
    editor.open(till := desk.with_name("till.tb"))
    for path in (desk, till):
        await titles_once(editor, path, bool)
    assert "Reached with no approval: [`Quick`]" in (await editor.hover(desk, "Pay")).contents.value
    assert routes(await drawn(editor, desk, PAY))["Quick", "Pay"] == "open"
    assert "Reached with no approval: [`Snoop`]" in (await editor.hover(till, "TILL_KEY")).contents.value


@pytest.mark.parametrize(
    ("files", "has_workspace"),
    [
        ({"till.tb": SAFE, "kiosk.tb": caller("kiosk", "Quick")}, False),
        ({"src/till.tb": SAFE, "src/a/kiosk.tb": caller("a.kiosk", "Quick")}, False),
        ({"src/till.tb": SAFE, "bin/kiosk.tb": caller("kiosk", "Quick"), "touba.project.json": "{}"}, True),
        (
            {
                "lib/till.tb": SAFE.replace("till", "lib.till"),
                "kiosk.tb": caller("kiosk", "Quick", source="lib.till"),
            },
            True,
        ),
        (
            {
                "packages/pay/src/till.tb": SAFE,
                "packages/pay/touba.package.json": f'{{"exports": ["{PAY}"]}}',
                "touba.project.json": '{"packages": [{"name": "pay"}]}',
                "src/kiosk.tb": caller("kiosk", "Quick"),
            },
            True,
        ),
    ],
    ids=["loose", "outside the workspace", "entry outside src", "dotted module", "package"],
)
async def test_a_caller_is_found_wherever_it_can_import_from(editor, tmp_path, files, has_workspace):
    till = write(tmp_path, files)
    await editor.start(*([tmp_path] if has_workspace else []))
    editor.open(till)
    assert await lens_on_pay(editor, till) == "Reached from 2 declarations, 1 with no approval"


async def test_each_view_says_when_the_search_left_files_out(editor, tmp_path):
    many = {f"src/a{n:02}.tb": caller(f"a{n:02}", "Careful", "skill Checked") for n in range(20)}
    till = write(tmp_path, {"src/till.tb": SAFE, **many, "src/kiosk.tb": caller("kiosk", "Quick")})
    write(tmp_path, {"src/a00.tb": many["src/a00.tb"] + "type\n"})
    await editor.start(tmp_path)
    editor.open(till)
    wanted = "Incomplete, 2 files not searched: reached from 20 declarations, 1 with no approval"
    assert await lens_on_pay(editor, till) == wanted
    missing = (
        "There may be other callers: this leaves out 1 importing file with errors (`a00.tb`) "
        "and 1 importing file past the editor's limit."
    )
    assert missing in (await editor.hover(till, "Pay")).contents.value
    listed = await editor.execute("touba.authority", {"uri": uri_of(till), "ref": PAY})
    assert (listed["title"], listed["warnings"]) == ("Routes to `Pay` (incomplete)", [missing])
    for ref in (PAY, None):
        notices = (await drawn(editor, till, ref))["notices"]
        assert notices[-1] == {"kind": "incomplete", "text": missing.replace("`", "")}


async def test_an_error_in_the_tools_own_file_does_not_hide_its_open_callers(editor, tmp_path):
    till = write(tmp_path, {"src/till.tb": SAFE, "src/kiosk.tb": caller("kiosk", "Quick")})
    await editor.start(tmp_path)
    editor.open(till)
    title = await lens_on_pay(editor, till)
    editor.replace(till, "module till\n", "module till\ntype\n")
    assert routes(await drawn(editor, till, PAY))["Quick", "Pay"] == "open"
    assert await lens_on_pay(editor, till) == f"Stale: {title}"
