import json
import stat

import pytest

from tests.cli.command import touba
from tests.support import write_files

PROGRAM = 'module app\n\ndefine Greeting as Text = "héllo 😀"\n'


@pytest.fixture
def source(tmp_path):
    return write_files(tmp_path / "my shöp", PROGRAM)


def test_a_file_and_standard_output_get_the_same_bytes_in_any_locale(source, tmp_path):
    out = tmp_path / "build/new/app.air.json"
    assert touba("compile", source, "-o", out).returncode == 0
    printed = touba("compile", source, "--stdout", PYTHONIOENCODING="ascii").stdout
    assert out.read_bytes().decode() == printed
    assert printed == json.dumps(json.loads(printed), indent=2, ensure_ascii=False) + "\n"


def test_a_failed_compile_leaves_the_output_as_it_was(source, tmp_path):
    out = tmp_path / "app.air.json"
    out.write_text("earlier")
    source.write_text(PROGRAM.replace("Text", "Int"))
    done = touba("compile", source, "--out", out)
    assert (done.returncode, out.read_text()) == (1, "earlier")
    assert "error[IncompatibleExpressionType]" in done.stderr


def test_a_replaced_file_keeps_its_permissions_and_the_links_to_it(source, tmp_path):
    target, link = tmp_path / "out/real.json", tmp_path / "app.air.json"
    target.parent.mkdir()
    target.touch(0o600)
    link.symlink_to(target)
    touba("compile", source, "--out", link)
    assert json.loads(target.read_text())["module"]["name"] == "app"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert list(target.parent.iterdir()) == [target]


def test_json_wraps_the_air_or_the_errors(source):
    air = json.loads(touba("compile", source, "--stdout").stdout)
    assert json.loads(touba("compile", source, "--stdout", "--json").stdout) == {
        "ok": True,
        "air": air,
        "diagnostics": [],
    }
    source.write_text("memory Notes\n")
    done = touba("compile", source, "--stdout", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], report["air"]) == (1, False, None)
    assert [found["code"] for found in report["diagnostics"]] == ["AstError"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "exactly one of"),
        (["--stdout", "--out", "a.air.json"], "exactly one of"),
        (["--out", "app.tb"], "must end in .air.json"),
        (["--out", "app.tb/a.air.json"], "cannot be written: Not a directory"),
    ],
)
def test_a_wrong_destination_exits_2(source, flags, cause):
    done = touba("compile", source, *flags, cwd=source.parent)
    assert done.returncode == 2
    assert cause in done.stderr
    assert source.read_text() == PROGRAM
