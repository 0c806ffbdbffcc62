"""Sources and projects at their limits, through the command line and the server."""

import os

import pytest

from tests.limits.capped import needs_caps, server, touba
from tests.lsp.soak.questions import questions
from tests.lsp.soak.repository import write
from touba_core.project.disk import MAX_FOLDERS, MAX_SOURCES

pytestmark = needs_caps

CHAIN_LENGTH = 2000
MISTAKE = "module last\ndefine A as Txt = 1\n"
TOO_MUCH = {
    "a line of 10 MB": (f'"{"x" * 10_000_000}"', "longer than 4,000,000 characters"),
    "many blank lines": ("1" + "\n" * 300_000, "more than 200,000 lines"),
    "10,000 parentheses": (f"{'(' * 10_000}1{')' * 10_000}", "more than 256 levels deep"),
}


def assert_unharmed(editor):
    assert "result" in editor.ask("workspace/symbol", {"query": "A"})
    assert (editor.faults, editor.log) == ([], "")


def diagnostics_of(editor, path):
    editor.wait_for(lambda: editor.pushed.get(path.as_uri()), f"the diagnostics of {path.name}")
    return editor.pushed.pop(path.as_uri())


@pytest.mark.parametrize("excess", TOO_MUCH)
def test_a_file_past_a_limit_gets_one_error_and_every_request_an_answer(tmp_path, excess):
    path, (value, cause) = tmp_path / "big.tb", TOO_MUCH[excess]
    write(path, f"module big\ndefine A as Int = {value}\n")
    for command in ("check", "fmt"):
        done = touba(command, "big.tb", cwd=tmp_path)
        assert (done.returncode, done.stderr.count("error["), cause in done.stderr) == (1, 1, True)
        assert len(done.stderr) < 2000
    with server() as editor:
        editor.start(tmp_path)
        closed = diagnostics_of(editor, path)
        editor.open(path, path.read_text())
        for [error] in (closed, diagnostics_of(editor, path)):
            assert cause in error["message"]
        for question in questions(path.as_uri(), {"line": 1, "character": 7}, {"line": 1, "character": 900}):
            editor.ask(*question)
        assert_unharmed(editor)


def test_a_mistake_is_found_at_the_far_end_of_a_long_chain_of_imports(tmp_path):
    write(tmp_path / "src/m0.tb", "module m0\ntype T0\n    end is Txt\n")
    for n in range(1, CHAIN_LENGTH + 1):
        text = f"module m{n}\nimport type T{n - 1} from m{n - 1}\ntype T{n}\n    rest is T{n - 1}\n"
        write(last := tmp_path / f"src/m{n}.tb", text)
    done = touba("check", last, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("error["), "src/m0.tb:3" in done.stderr) == (1, 1, True)
    with server() as editor:
        editor.start()
        editor.open(last, text)
        [error] = diagnostics_of(editor, last)
        assert error["message"].startswith("In `m0.tb`")
        assert_unharmed(editor)


def test_node_modules_is_not_searched_but_as_many_other_folders_are_too_many(tmp_path):
    write(last := tmp_path / "src/last.tb", MISTAKE)
    # To follow this link would never end.
    (tmp_path / "src/up").symlink_to("..")
    for n in range(MAX_FOLDERS + 1):
        (tmp_path / f"node_modules/p{n}").mkdir(parents=True)
    write(tmp_path / "node_modules/p0/last.tb", MISTAKE)
    assert touba("check", ".", cwd=tmp_path).stderr.endswith("Checked 1 file: 1 error, no warnings.\n")
    (tmp_path / "src/latin.tb").write_bytes(b"\xe9")
    with server() as editor:
        editor.start(tmp_path)
        # A limit would be told before this file is.
        editor.wait_for(editor.told, "a warning")
        assert (list(editor.pushed), "latin.tb" in editor.told()[0]) == ([last.as_uri()], True)

        (tmp_path / "node_modules/p0/last.tb").unlink()
        (tmp_path / "node_modules").rename(tmp_path / "vendor")
        editor.wait_for(lambda: len(editor.told()) == 2, "a second warning")
        assert editor.told()[1].startswith(f"{tmp_path} has more than 5,000 folders")
        assert_unharmed(editor)


def test_what_cannot_be_read_is_named_once_and_the_rest_is_checked(tmp_path):
    write(last := tmp_path / "last.tb", MISTAKE)
    for name in ("latin.tb", "touba.manifest.json", "not-ours.json"):
        (tmp_path / name).write_bytes(b"# caf\xe9")
    (tmp_path / "locked.tb").touch(mode=0)
    (tmp_path / "loop.tb").symlink_to("loop.tb")
    os.mkfifo(tmp_path / "pipe.tb")
    causes = [
        "latin.tb: it is not UTF-8",
        "locked.tb: permission denied",
        "loop.tb: too many levels of symbolic links",
        "pipe.tb: it is not a regular file",
    ]
    done = touba("check", ".", cwd=tmp_path)
    assert (done.returncode, [cause for cause in causes if cause not in done.stderr]) == (2, [])
    assert "last.tb:2" in done.stderr
    with server() as editor:
        editor.start(tmp_path)
        assert diagnostics_of(editor, last)
        editor.wait_for(editor.told, "a warning")
        [warning] = editor.told()
        assert [cause for cause in [*causes, "touba.manifest.json: it is not"] if cause not in warning] == []
        assert "more" not in warning.rpartition("UTF-8")[2]

        (tmp_path / "shut").mkdir(mode=0)
        editor.wait_for(lambda: len(editor.told()) == 2, "a second warning")
        assert editor.told()[1].endswith(f"cannot read. {tmp_path}/shut: permission denied.")
        assert "shut: Permission denied" in touba("check", ".", cwd=tmp_path).stderr
        (tmp_path / "shut").rmdir()
        assert_unharmed(editor)


def test_the_command_line_refuses_a_folder_with_too_many_sources(tmp_path):
    for n in range(MAX_SOURCES + 1):
        (tmp_path / f"m{n}.tb").touch()
    done = touba("check", ".", cwd=tmp_path)
    assert (done.returncode, "holds over 10,000 sources" in done.stderr) == (2, True)
