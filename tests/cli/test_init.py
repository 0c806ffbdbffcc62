"""`touba init`, `new module` and `version`."""

import json
import stat
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner

from touba_core import __version__
from touba_core.cli.main import main

EXAMPLE = Path(__file__).parents[2] / "examples/complaints"
IGNORED = [".touba/", ".venv/", "__pycache__/", "node_modules/", "*.air.json", "*.trace.json", ".env"]


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path.resolve() / "my pröject").mkdir()
    return folder


def touba(folder, *arguments):
    with chdir(folder):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, prog_name="touba")


def contents(root):
    return {
        path.relative_to(root).as_posix(): path.is_file() and path.read_bytes() for path in root.rglob("*")
    }


def refused(root, *arguments):
    before = contents(root)
    done = touba(root, *arguments)
    assert (done.exit_code, done.stdout, done.stderr[:7]) == (2, "", "touba: ")
    assert contents(root) == before
    return done.stderr


def test_init_among_the_sources_of_a_project_is_refused(root):
    touba(root, "init")
    touba(root, "new", "module", "shop.orders")
    for folder in ("src", "src/shop"):
        assert f"among the sources of the project at {root}" in refused(root / folder, "init")


def test_init_writes_the_layout_and_then_changes_nothing(root):
    first = json.loads(touba(root, "init", "--language", "PY", "--json").stdout)
    written = contents(root)
    assert {name.rstrip("/") for name in first["created"]} == written.keys() - {".touba"}
    assert written.keys() == {
        *("packages", "src", "handlers", ".touba", ".touba/build", ".touba/state", ".touba/evidence"),
        *("touba.project.json", ".touba/state/secrets.local.json", ".env", ".gitignore", "AGENTS.md"),
        "touba.settings.json",
    }
    assert (first["workflow_version"], first["command"]) == ("touba-project-workflow-v1", "init")
    assert (first["root"], first["language"], first["sdk"]) == (str(root), "python", "touba-sdk")
    project = json.loads(text := Path(first["project_config_path"]).read_text())
    assert text == json.dumps(project, indent=2) + "\n"
    assert list(project) == ["project_version", "language", "sdk", "artifact_layout", "run_profiles"]
    assert project["run_profiles"] == {
        "pure": {"require_supply_chain_lock": False},
        "dev": {"require_supply_chain_lock": False},
        "prod": {"require_supply_chain_lock": True, "supply_chain_lock": "touba.lock.json"},
    }
    for name in (".env", ".touba/state/secrets.local.json"):
        assert stat.S_IMODE((root / name).stat().st_mode) == 0o600
    assert all(line.startswith(b"#") for line in written[".env"].splitlines())
    assert written[".gitignore"].decode().splitlines() == IGNORED
    assert all(f"`touba {name}`".encode() in written["AGENTS.md"] for name in ("explain", "check", "verify"))

    again = json.loads(touba(root, "init", "--json").stdout)
    assert (again["language"], again["created"], again["preserved"]) == ("python", [], first["created"])
    assert contents(root) == written


def test_init_makes_its_root_and_says_how_to_go_on(root):
    (root / "main.tb").touch()
    assert "Move `main.tb` there" in touba(root, "init").stdout
    said = touba(root, "init", "--root", "a b/c").stdout
    assert json.loads((root / "a b/c/touba.project.json").read_text())["sdk"] == "@touba/sdk"
    assert f"inside another one, at {root}" in said
    assert "Next:\n  cd 'a b/c'\n  touba explain" in said


@pytest.mark.parametrize(
    "before",
    [b"dist", b"\xef\xbb\xbf.touba/\r\n.env  \r\ndist", b"caf\xe9\n .env\n", b"\xef\xbb\xbf", b"#.env\r\n"],
)
def test_a_gitignore_keeps_its_bytes_and_gains_only_what_it_lacks(root, before):
    (path := root / ".gitignore").write_bytes(before)
    touba(root, "init")
    after = path.read_bytes()
    assert after.startswith(before)
    lines = [line.rstrip() for line in after.decode("utf-8-sig", "replace").splitlines()]
    assert sorted(line for line in lines if line in IGNORED) == sorted(IGNORED)
    assert after.count(b"\r\n") == (after.count(b"\n") if b"\r" in before else 0)
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    private = [".env", ".touba/state/secrets.local.json"]
    found = subprocess.run(["git", "check-ignore", *private], cwd=root, capture_output=True, text=True)
    assert found.stdout.split() == private
    touba(root, "init")
    assert path.read_bytes() == after


def test_init_keeps_a_users_files_and_writes_through_no_link(root):
    (root / "AGENTS.md").write_text("Mine.")
    for name in (".env", ".gitignore"):
        (root / name).symlink_to(root.parent / "elsewhere")
    assert "`.gitignore` is a link" in touba(root, "init").stdout
    assert (root / "AGENTS.md").read_text() == "Mine."
    assert not (root.parent / "elsewhere").exists()


@pytest.mark.parametrize(
    ("name", "content", "arguments", "words"),
    [
        ("x", b"", ["--language", "typescript"], "choose `javascript`"),
        ("x", b"", ["--language", ""], "must be `javascript` or `python`"),
        ("x", b"", ["--root", "x"], "not a folder"),
        ("x", b"", ["--root", "x/y"], "Not a directory"),
        ("x", b"", ["--colour"], "--colour"),
        ("x", b"", ["--sample", "--language", "js"], "Leave out --language"),
        ("packages", b"", [], "must be a folder"),
        ("Packages/a", b"", [], "lower case"),
        (".touba", b"", [], "must be a folder"),
        (".gitignore", "dist".encode("utf-16"), [], "UTF-16"),
        (".gitignore/a", b"", [], "Is a directory"),
        ("touba.project.json", b"{", [], "is not JSON"),
        ("src/mine.tb", b"module mine\n", ["--sample"], "already has a program"),
    ],
)
def test_init_refuses_before_it_writes(root, name, content, arguments, words):
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_bytes(content)
    assert words in refused(root, "init", *arguments)


def test_init_refuses_a_linked_packages_folder_and_another_language(root):
    (root / "packages").symlink_to(root.parent)
    assert "is a link" in touba(root, "init").stderr
    (root / "packages").unlink()
    touba(root, "init")
    for arguments in (["--language", "python"], ["--sample"]):
        assert "has the language `javascript`" in refused(root, "init", *arguments)


def test_the_sample_is_the_example_and_never_replaces_a_file(root):
    assert touba(root, "init", "--sample").exit_code == 0
    example = {
        name: data for name, data in contents(EXAMPLE).items() if name[0] != "." and "__py" not in name
    }
    assert example.items() <= contents(root).items()
    assert touba(root, "check", "src").exit_code == 0
    (source := root / "src/shop/complaints.tb").write_text("module shop.complaints\n")
    assert "Your own `src/shop/complaints.tb` stayed" in touba(root, "init", "--sample").stdout
    assert source.read_text() == "module shop.complaints\n"


@pytest.mark.parametrize("is_edited", [False, True])
def test_the_sample_replaces_only_what_is_exactly_as_init_wrote_it(root, is_edited):
    touba(root, "init", "--language", "python")
    settings = root / "touba.settings.json"
    settings.write_bytes(before := settings.read_bytes() + b"\n" * is_edited)
    said = touba(root, "init", "--sample").stdout
    assert settings.read_bytes() == (before if is_edited else (EXAMPLE / settings.name).read_bytes())
    assert (root / "touba.project.json").read_bytes() == (EXAMPLE / "touba.project.json").read_bytes()
    assert ("Your own" in said) == is_edited


def test_a_new_module_holds_its_module_line_alone(root):
    source = root / "src/shop/order_2.tb"
    assert json.loads(touba(root, "new", "module", "shop.order_2", "--json").stdout) == {
        "workflow_version": "touba-project-workflow-v1",
        "command": "new module",
        "root": str(root),
        "module_name": "shop.order_2",
        "source_path": str(source),
        "created": True,
    }
    source.write_text("mine")
    assert "--force" in refused(root, "new", "module", "shop.order_2")
    assert touba(root, "new", "module", "shop.order_2", "--force").exit_code == 0
    assert source.read_bytes() == b"module shop.order_2\n"


def test_a_new_module_goes_to_the_project_around_the_working_directory(root):
    touba(root, "init")
    touba(root / "handlers", "new", "module", "a.b")
    assert [path.relative_to(root).as_posix() for path in root.rglob("*.tb")] == ["src/a/b.tb"]


@pytest.mark.parametrize("name", ["main", "Shop.orders", "shop.", "a..b", "a/b.c", "a.2b", "é.b", "a.b\n"])
def test_a_module_needs_two_lower_case_parts(root, name):
    assert "such as `shop.orders`" in refused(root, "new", "module", name)


def test_version(root):
    assert touba(root, "version").stdout == touba(root, "--version").stdout
    facts = json.loads(touba(root, "version", "--json").stdout)
    assert (facts["cli"], facts["distribution"]) == (__version__, {"sdk_archive": None})
