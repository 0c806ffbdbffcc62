"""The project that a command works on when it is given no path."""

import pytest

from touba_core.project.host_files import host_root, project_around
from touba_core.project.workspace import Workspace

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
