"""The project that a command works on when it is given no path."""

import pytest

from tests.cli.command import touba
from touba_core.project.host_files import host_root, project_around
from touba_core.project.workspace import Workspace
from touba_core.runner.setup import state_root

LAYOUTS = {
    "a project file, from deep inside": ("p/touba.project.json p/a/b/c/d/x.py", "p/a/b/c/d", "p"),
    "a project's package": ("p/touba.project.json p/packages/q/touba.package.json", "p/packages/q", "p"),
    "a package on its own": ("p/touba.package.json p/src/a.tb", "p/src", "p"),
    "generated files": ("p/.touba/build/x.json", "p/.touba/build", "p"),
    "sources in src": ("p/src/a/b.tb", "p/src/a", "p"),
    "a folder beside src": ("p/src/a.tb p/handlers/a/b/x.py", "p/handlers/a/b", "p"),
    "a manifest": ("p/touba.manifest.json p/a.tb p/scenarios/x.json", "p/scenarios", "p"),
    "settings": ("p/touba.settings.json p/lib/a.tb", "p/lib", "p"),
    "a source above is no project": ("p/a.tb p/q/x.json", "p/q", "p/q"),
    "nor does it take a manifest": ("p/a.tb p/q/touba.manifest.json", "p/q", "p/q"),
    "loose sources beside a project's": ("p/src/a.tb p/q/b.tb", "p/q", "p/q"),
    "the src of another language": ("p/src/main.c p/q/x.json", "p/q", "p/q"),
    "a project kept in a src": ("src/p/src/a.tb src/other/b.tb", "src/p", "src/p"),
    "a repository kept in a src": ("src/p/.git/HEAD src/p/a.tb", "src/p", "src/p"),
    "the src of a home folder": ("home/src/p/a.tb", "home/src/p", "home/src/p"),
    "a folder of a project in it": ("home/src/p/a.tb home/src/p/q/x.py", "home/src/p/q", "home/src/p"),
}


def written(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("module a\n" if name.endswith(".tb") else "{}")
    return Workspace().snapshot


@pytest.mark.parametrize(("names", "here", "root"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_project_around_a_folder(tmp_path, monkeypatch, names, here, root):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert project_around(written(tmp_path, names), tmp_path / here) == tmp_path / root


def test_settings_mark_the_root_of_sources_that_are_kept_in_a_src(tmp_path):
    snapshot, root = written(tmp_path, "src/p/a.tb src/p/touba.settings.json"), tmp_path / "src/p"
    assert host_root(snapshot, root / "a.tb") == host_root(snapshot, root / "touba.settings.json") == root
    assert project_around(snapshot, root) == root


# The first two are a source and a manifest of the project.
ROOTS = {
    "the src of a home folder": ("home/src/p/a.tb home/src/p/touba.manifest.json", "home/src/p"),
    "deep in it": ("home/src/work/p/a.tb home/src/work/p/touba.manifest.json", "home/src/work/p"),
    "a home folder that is a project": ("home/src/p/a.tb home/touba.manifest.json", "home"),
    "a repository kept in a src": ("src/p/a.tb src/p/touba.manifest.json src/p/.git/HEAD", "src/p"),
    "a project with a src of its own": ("src/p/src/a.tb src/p/touba.manifest.json", "src/p"),
    "a stray source above": ("q/p/lib/a.tb q/p/touba.manifest.json q/stray.tb", "q/p"),
    "a src above": ("q/p/lib/a.tb q/p/manifests/dev.json q/src/main.c", "q/p"),
    "a manifest in a folder of its own": ("p/a.tb p/deploy/touba.manifest.json", "p"),
}


@pytest.mark.parametrize(("names", "root"), ROOTS.values(), ids=ROOTS)
def test_a_source_and_its_manifest_have_one_root(tmp_path, monkeypatch, names, root):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    snapshot = written(tmp_path, names)
    assert {host_root(snapshot, tmp_path / name) for name in names.split()[:2]} == {tmp_path / root}


def test_runs_that_are_in_the_home_folder_stay_there(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    source = tmp_path / "src/p/a.tb"
    assert state_root(written(tmp_path, "src/p/a.tb"), source) == source.parent
    assert state_root(written(tmp_path, ".touba/state/runs/one"), source) == tmp_path


def test_a_project_in_the_src_of_a_home_folder_is_bound_and_run_in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / "src/my proj").mkdir(parents=True)
    (folder / "main.tb").write_text("module main\ntool Look\n    gives Text\n")
    for command in ("bind --read-only Look --language python --yes", "run", "check --deny-warnings"):
        done = touba(*command.split(), cwd=folder)
        assert done.returncode == 0, done.stderr
    assert (list(tmp_path.iterdir()), list(folder.parent.iterdir())) == ([folder.parent], [folder])
