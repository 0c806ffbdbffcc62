"""Finding modules and packages on the disk."""

import json

import pytest

from tests.support import write_files
from touba_core.project.layout import ConfigError, LookupOptions, Package, read_package_interfaces
from touba_core.project.snapshot import UnreadableError
from touba_core.project.workspace import Workspace
from touba_core.syntax.source_file import parse

APP = "module app\nimport memory Seeds from garden.shed\n"
SHED = "module garden.shed\nmemory Seeds\n"


@pytest.fixture
def root(tmp_path):
    return tmp_path.resolve()


def write(root, files):
    return write_files(root, "".join(f"# file: {name}\n{text}" for name, text in files.items()))


def errors(entry, **options):
    return Workspace(LookupOptions(**options)).snapshot.program(entry).errors


def codes(entry, **options):
    return [error.code for error in errors(entry, **options)]


@pytest.mark.parametrize(
    ("entry", "shed", "is_found"),
    [
        ("src/deep/Any Name.tb", "src/garden/shed.tb", True),
        ("loose/app.tb", "loose/garden/shed.tb", True),
        ("src/deep/app.tb", "src/deep/garden/shed.tb", False),
        ("src/inner/src/app.tb", "src/garden/shed.tb", False),
    ],
)
def test_the_root_is_the_nearest_src_or_else_the_entrys_folder(root, entry, shed, is_found):
    assert codes(write(root, {entry: APP, shed: SHED})) == ([] if is_found else ["ImportModuleNotFound"])


@pytest.mark.parametrize(
    ("name", "text", "help"),
    [
        (
            "src/garden/shed.tb",
            "module hut\n",
            "`src/garden/shed.tb` exists, but its `module` line says `hut`.",
        ),
        ("src/gardens/sheds.tb", "module gardens.sheds\n", "Did you mean `gardens.sheds`?"),
        ("src/pond.tb", "module pond\n", "It would be the file `src/garden/shed.tb`."),
    ],
)
def test_why_a_module_is_not_found(root, name, text, help):
    [error] = errors(write(root, {"src/app.tb": APP, name: text}))
    assert (error.code, error.help) == ("ImportModuleNotFound", help)


@pytest.mark.parametrize(
    ("files", "help"),
    [
        ({"src/garden/app.tb": "garden.app"}, "It would be the file `src/lib.tb`."),
        ({"src/garden/app.tb": "app"}, "It would be the file `{root}/src/lib.tb`."),
        ({"home/src/garden/app.tb": "garden.app"}, "It would be the file `{root}/home/src/lib.tb`."),
        ({"loose/app.tb": "app"}, "It would be the file `{root}/loose/lib.tb`."),
        ({"src/garden/app.tb": "app", "src/garden/lib.tb": "garden.lib"}, "Did you mean `garden.lib`?"),
        (
            {"src/garden/app.tb": "garden.app", "src/garden/lib.tb": "lib"},
            "Modules are looked up under `src`, the nearest folder named `src`, so it would be `src/lib.tb`, "
            "not `src/garden/lib.tb`. Move the file there, or name it `garden.lib`, here and in its `module` "
            "line.",
        ),
        (
            {"src/my-garden/app.tb": "app", "src/my-garden/lib.tb": "lib"},
            "Modules are looked up under `{root}/src`, the nearest folder named `src`, so it would be "
            "`{root}/src/lib.tb`, not `{root}/src/my-garden/lib.tb`. Move the sources into "
            "`{root}/src/my-garden/src`.",
        ),
    ],
)
def test_a_missing_modules_path_is_relative_only_to_a_plain_root(root, monkeypatch, files, help):
    monkeypatch.setenv("HOME", str(root / "home"))
    texts = {name: f"module {module}\n" for name, module in files.items()}
    texts[next(iter(texts))] += "import memory Seeds from lib\n"
    [error] = errors(write(root, texts))
    assert error.help == help.format(root=root)


def test_a_project_under_a_shared_src_gets_new_modules_inside_itself(root):
    files = {
        "src/mine/app.tb": "module app\nimport memory Seeds from lib\n",
        "src/mine/touba.project.json": "{}",
    }
    [error] = errors(write(root, files))
    assert error.help == f"It would be the file `{root}/src/lib.tb` or `src/lib.tb`."
    assert error.remedy.path == root / "src/mine/src/lib.tb"


def test_a_file_without_a_module_line_is_blamed_and_its_importer_is_not(root):
    [error] = errors(write(root, {"src/app.tb": APP, "src/garden/shed.tb": "memory Seeds\n"}))
    assert (error.code, error.span.path.name) == ("AstError", "shed.tb")


def test_a_module_under_two_roots_is_a_duplicate(root):
    entry = write(root, {"src/app.tb": APP, "src/garden/shed.tb": SHED, "lib/garden/shed.tb": SHED})
    [error] = errors(entry, source_roots=(root / "lib",))
    assert (error.code, error.span.path) == ("DuplicateProjectModule", root / "src/garden/shed.tb")
    assert [related.span.path for related in error.related] == [root / "lib/garden/shed.tb"]


def test_a_file_reached_through_a_link_is_loaded_once(root):
    entry = write(root, {"src/app.tb": APP, "src/garden/shed.tb": SHED})
    (root / "lib").symlink_to(root / "src")
    assert codes(entry, source_roots=(root / "lib",)) == []


def test_a_module_source_may_lie_anywhere_and_spares_the_search(root):
    entry = write(root, {"src/app.tb": APP, "extra.tb": SHED, "src/garden/shed.tb": "never read\n"})
    assert codes(entry, module_sources=(root / "extra.tb",)) == []


def test_a_file_that_is_not_utf8(root):
    entry = write(root, {"src/app.tb": APP, "src/garden/shed.tb": SHED})
    shed = root / "src/garden/shed.tb"
    shed.write_bytes(SHED.encode("utf-16"))
    assert codes(entry) == ["SourceUnreadable"]
    with pytest.raises(UnreadableError, match="not UTF-8"):
        errors(shed)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffmodule app\r\n", []),
        ("module app\rmemory Seeds\n", ["AstError"]),
        ("# Seeds.\rmodule app\r", ["AstError"]),
    ],
)
def test_a_file_gets_the_verdict_of_a_buffer_with_its_text(root, text, expected):
    entry = root / "app.tb"
    entry.write_bytes(text.encode())
    workspace = Workspace()
    workspace.set_buffer(entry, parse(text))
    assert codes(entry) == [error.code for error in workspace.snapshot.program(entry).errors] == expected


def test_a_buffer_wins_over_the_disk_until_it_is_closed(root):
    entry = write(root, {"src/app.tb": APP, "src/garden/shed.tb": SHED})
    workspace, shed = Workspace(), root / "src/garden/shed.tb"
    workspace.set_buffer(shed, parse("module garden.shed\n"))
    assert [error.code for error in workspace.snapshot.program(entry).errors] == ["ImportDeclarationNotFound"]
    workspace.close_buffer(shed)
    assert workspace.snapshot.program(entry).errors == []


def test_a_refresh_notices_a_file_that_was_looked_for_and_not_found(root):
    entry, workspace = write(root, {"src/app.tb": APP}), Workspace()
    assert len(workspace.snapshot.program(entry).errors) == 1
    assert not workspace.refresh()
    write(root, {"src/garden/shed.tb": SHED})
    assert workspace.refresh()
    assert workspace.snapshot.program(entry).errors == []


def test_an_old_snapshot_answers_for_its_own_text(root):
    entry, workspace = write(root, {"src/app.tb": APP, "src/garden/shed.tb": SHED}), Workspace()
    old = workspace.snapshot
    workspace.set_buffer(root / "src/garden/shed.tb", parse("module garden.shed\n"))
    assert len(workspace.snapshot.program(entry).errors) == 1
    assert old.program(entry).errors == []


def with_package(root, *, exports=("memory:garden.shed/Seeds",), registered=({"name": "garden"},), app=APP):
    return write(
        root,
        {
            "src/app.tb": app,
            "touba.project.json": json.dumps({"packages": registered}) + "\n",
            "packages/garden/touba.package.json": json.dumps({"exports": exports}) + "\n",
            "packages/garden/src/garden/shed.tb": (
                "module garden.shed\nimport memory Key from garden.lock\nmemory Seeds\n"
            ),
            "packages/garden/src/garden/lock.tb": "module garden.lock\nmemory Key\n",
        },
    )


def test_a_package_may_import_what_it_does_not_export(root):
    assert codes(with_package(root)) == []


@pytest.mark.parametrize("exports", [[], ["type:garden.shed/Seeds"], ["memory:garden.lock/Seeds"]])
def test_an_export_is_a_whole_identity(root, exports):
    [error] = errors(with_package(root, exports=exports))
    assert error.code == "PackageExportMissing"
    assert error.message == "The package `garden` does not export `memory:garden.shed/Seeds`."


def test_a_package_that_is_not_registered_is_no_root(root):
    assert codes(with_package(root, registered=[])) == ["ImportModuleNotFound"]


def test_exported_modules_are_loaded_without_an_import(root):
    program = Workspace().snapshot.program(with_package(root, app="module app\n"))
    assert list(program.modules) == ["app", "garden.shed", "garden.lock"]


def test_a_module_belongs_to_the_package_with_the_longest_root(root):
    entry = write(root, {"src/app.tb": APP, "src/garden/shed.tb": SHED})
    outer = Package("outer", root / "src", frozenset())
    inner = Package("inner", root / "src/garden", frozenset())
    assert codes(entry, packages=(outer,)) == []
    assert codes(entry, packages=(outer, inner)) == ["PackageExportMissing"]


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"packages": [1]}', '{"packages": [{}]}', '{"packages": [{"name": "absent"}]}']
)
def test_a_faulty_project_file_is_a_warning_and_the_sources_are_still_checked(root, text):
    entry = write(root, {"src/app.tb": APP, "src/garden/shed.tb": SHED, "touba.project.json": text})
    snapshot = Workspace().snapshot
    assert snapshot.program(entry).errors == []
    assert [report.code for report in snapshot.advice(entry)] == ["UnusedImport", "ProjectConfigInvalid"]


def test_a_faulty_package_does_not_hide_those_after_it(root):
    entry = with_package(root, registered=[{"name": "absent"}, {"name": "garden"}])
    snapshot = Workspace().snapshot
    assert snapshot.program(entry).errors == []
    assert "ProjectConfigInvalid" in [report.code for report in snapshot.advice(entry)]


def test_a_package_may_lie_in_a_folder_with_an_ideographic_space(root):
    entry = with_package(root, registered=[{"name": "garden", "path": "庭\u3000園"}])
    (root / "packages/garden").rename(root / "庭\u3000園")
    assert codes(entry) == []


def test_package_interfaces(root):
    path, exports = root / "interfaces.json", ["memory:garden.shed/Seeds"]
    path.write_text(json.dumps([{"name": "garden", "source_root": str(root / "lib"), "exports": exports}]))
    assert read_package_interfaces(path) == (Package("garden", root / "lib", frozenset(exports)),)
    path.write_text(json.dumps([{"name": "garden"}]))
    with pytest.raises(ConfigError, match="source_root"):
        read_package_interfaces(path)
