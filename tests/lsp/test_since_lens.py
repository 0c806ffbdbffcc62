"""The lens that compares authority with a git ref: when it is renewed, and when it cannot compare."""

import asyncio
import json
import os
import shutil
import subprocess

import pytest
import pytest_lsp

from tests.authority.repository import APPROVAL, Repository
from tests.editors.tools import REPOSITORY, missing
from tests.lsp.editor import SERVER, Editor, eventually, uri_of
from tests.lsp.test_authority import SUMMARIES, titles_once

_SECOND_LOOK_SECONDS = 1
_NEWEST_GIT = os.pathsep.join([str(REPOSITORY / ".tools/git/bin"), os.environ["PATH"]])


def against(ref):
    return {"touba": {"authority": {"against": ref}}}


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "project", "--initial-branch=main")


def drop_the_approval(repository):
    repository.edit(APPROVAL, "")
    repository.commit()


async def on_module(editor, path, *wanted):
    def is_so(titles):
        return "strategy Run" in titles and titles.get("module app", []) == list(wanted)

    await titles_once(editor, path, is_so)


async def goes_after(editor, path, ref, move):
    """The lens tells of the lost approval until `move` has brought the ref up to date."""
    editor.open(path)
    await on_module(editor, path, f"Since {ref}: 1 gain of authority")
    # The first review is followed by a second look at the repository, which would see an early move.
    await asyncio.sleep(_SECOND_LOOK_SECONDS)
    refreshes = editor.lens_refreshes
    move()
    await eventually(lambda: editor.lens_refreshes > refreshes)
    await on_module(editor, path)


@pytest.mark.parametrize("ref", ["origin/main", "@{upstream}"])
async def test_it_goes_after_a_push(editor, repository, tmp_path, ref):
    repository.git("init", "--quiet", "--bare", str(tmp_path / "remote"))
    repository.git("remote", "add", "origin", str(tmp_path / "remote"))
    repository.git("push", "--quiet", "--set-upstream", "origin", "main")
    repository.git("pack-refs", "--all")
    drop_the_approval(repository)
    await editor.start(repository.root, options=against(ref))
    await goes_after(editor, repository.app, ref, lambda: repository.git("push", "--quiet"))


async def test_it_goes_after_a_fetch_into_a_repository_outside_the_workspace(editor, repository):
    repository.git("branch", "reviewed")
    drop_the_approval(repository)
    await editor.start(repository.app.parent, options=against("reviewed"))
    fetch = "fetch", "--quiet", "--no-write-fetch-head", ".", "main:reviewed"
    await goes_after(editor, repository.app, "reviewed", lambda: repository.git(*fetch))


async def test_it_goes_when_another_work_tree_moves_and_packs_the_branch(editor, repository, tmp_path):
    repository.git("branch", "release/next")
    drop_the_approval(repository)
    repository.git("worktree", "add", "--quiet", str(tmp_path / "linked"))

    def move():
        repository.git("branch", "--force", "release/next", "main")
        repository.git("pack-refs", "--all")

    await editor.start(tmp_path / "linked", options=against("release/next"))
    await goes_after(editor, tmp_path / "linked/src/app.tb", "release/next", move)


@pytest_lsp.fixture(
    config=pytest_lsp.ClientServerConfig(server_command=SERVER, server_env=os.environ | {"PATH": _NEWEST_GIT})
)
async def client_with_newest_git(lsp_client: pytest_lsp.LanguageClient):
    yield
    lsp_client._server.stdin.close()


async def test_it_goes_after_a_commit_in_a_reftable_repository(client_with_newest_git, tmp_path):
    try:
        git = shutil.which("git", path=_NEWEST_GIT)
        repository = Repository(tmp_path / "project", "--ref-format=reftable", program=git)
    except subprocess.CalledProcessError:
        missing("git 2.45 or later")
    repository.edit(APPROVAL, "")
    editor = Editor(client_with_newest_git)
    await editor.start(repository.root)
    await goes_after(editor, repository.app, "HEAD", repository.commit)


async def test_it_says_when_it_cannot_compare_until_it_can(editor, repository):
    app, failed = repository.app, "Since reviewed: authority cannot be compared"
    await editor.start(repository.root, options=against("reviewed"))
    editor.open(app)
    await on_module(editor, app, failed)
    repository.git("branch", "reviewed")
    await on_module(editor, app)

    repository.edit("give paid", "give oops")
    repository.commit()
    repository.git("branch", "--force", "reviewed")
    await on_module(editor, app, failed)
    answer = await editor.execute("touba.authority", {"uri": uri_of(app), "changes": True})
    assert "does not compile at `reviewed`" in answer["warnings"][0]


async def test_outside_git_there_is_none_until_a_repository_is_made(editor, repository):
    app = repository.app
    shutil.rmtree(repository.root / ".git")
    await editor.start(repository.root)
    editor.open(app)
    assert await titles_once(editor, app, bool) == SUMMARIES
    repository.git("init", "--quiet")
    await on_module(editor, app, "Since HEAD: authority cannot be compared")
    repository.commit()
    await on_module(editor, app)


async def test_it_says_when_git_ignores_the_manifest_or_a_link_leads_elsewhere(editor, repository):
    app = repository.app
    (repository.root / ".gitignore").write_text("touba.manifest.json\n")
    repository.bind()
    await editor.start(repository.root)
    editor.open(app)
    await on_module(editor, app, "Since HEAD: the manifest is not compared")

    (repository.root / ".gitignore").unlink()
    repository.manifest.rename(repository.root / "lax.json")
    repository.bind(approval_policy={})
    repository.commit()
    await on_module(editor, app)
    repository.manifest.unlink()
    repository.manifest.symlink_to("lax.json")
    await on_module(editor, app, "Since HEAD: authority cannot be compared")


async def test_a_long_change_is_cut_between_words_and_keeps_its_numbers(editor, repository):
    app, name = repository.app, "PayThisInvoice"
    for file in (app, app.with_name("bank.tb")):
        file.write_text(file.read_text().replace("Pay", name))
    repository.edit('with role as "boss"', "with timeout_ms as 86400000")
    repository.bind(payload_constraints=constraint(1_000_000))
    repository.commit()
    repository.edit("86400000", "96400000")
    repository.bind(payload_constraints=constraint(25_000_000))
    await editor.start(repository.root)
    editor.open(app)
    titles = await titles_once(editor, app, lambda titles: "module app" in titles)
    assert (
        titles["skill Settle"][1]
        == f"Since HEAD: {name} can now be approved after more than 86,400,000 ms when…"
    )
    assert titles["tool Book"][1].endswith("… from 1000000 to 25000000")


def constraint(most):
    return {"input": {"amount_in_the_smallest_unit_of_the_currency": {"max": most}}}


async def test_a_moved_file_has_none_and_any_other_file_or_buffer_counts(editor, repository):
    app, rules = (
        repository.app.rename(repository.app.with_name("main.tb")),
        repository.root / "touba.rules.json",
    )
    await editor.start(repository.root)
    editor.open(app)
    assert await titles_once(editor, app, bool) == SUMMARIES

    rule = {"name": "Signed", "tool": "tool:bank/Pay", "approvals": 1}
    rules.write_text(json.dumps({"rules_version": "touba-rules-v1", "rules": [rule]}))
    await on_module(editor, app, "Since HEAD: 1 loss of authority")
    repository.commit()
    await on_module(editor, app)
    editor.open(rules)
    editor.replace(rules, '"approvals": 1', '"max_calls": 9')
    await on_module(editor, app, "Since HEAD: 1 gain of authority")


async def test_it_follows_the_merge_base_as_head_moves(editor, repository):
    repository.edit(APPROVAL, "")
    repository.commit()
    repository.git("branch", "work")
    repository.git("revert", "--no-edit", "HEAD")
    repository.git("checkout", "--quiet", "work")
    await editor.start(repository.root, options=against("main"))
    editor.open(repository.app)
    await on_module(editor, repository.app)
    repository.git("merge", "--quiet", "--no-ff", "--strategy=ours", "--message=Merge", "main")
    await on_module(editor, repository.app, "Since main: 1 gain of authority")
