import subprocess

from tests.cli.command import SCRIPTS, touba

MESSY = 'module  app\ndefine Name as Text="é"\n'
TIDY = 'module app\n\ndefine Name as Text = "é"\n'
BROKEN = "\nfunction  Half\n    do\n        give (\n"


def test_a_folder_is_formatted_in_place_with_marks_line_ends_and_links_kept(tmp_path):
    path = tmp_path / "my shöp" / "app.tb"
    path.parent.mkdir()
    path.write_bytes(("\ufeff" + MESSY.replace("\n", "\r\n")).encode())
    path.chmod(0o640)
    (tmp_path / "link.tb").symlink_to(path)
    done = touba("fmt", ".", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "Formatted 1 of 1 file.\n")
    assert path.read_bytes().decode() == "\ufeff" + TIDY.replace("\n", "\r\n")
    assert (path.stat().st_mode & 0o777, (tmp_path / "link.tb").is_symlink()) == (0o640, True)


def test_check_lists_and_changes_nothing(tmp_path):
    (tmp_path / "a.tb").write_text(MESSY)
    (tmp_path / "b.tb").write_text(TIDY)
    done = touba("fmt", "--check", ".", cwd=tmp_path)
    assert (done.returncode, done.stdout, (tmp_path / "a.tb").read_text()) == (1, "a.tb\n", MESSY)
    assert touba("fmt", "--check", "b.tb", cwd=tmp_path).returncode == 0


def test_what_cannot_be_parsed_is_reported_and_the_rest_formatted(tmp_path):
    (tmp_path / "a.tb").write_text(MESSY + BROKEN)
    done = touba("fmt", "a.tb", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "a.tb").read_text()) == (1, TIDY + BROKEN)
    assert "a.tb:7:" in done.stderr


def test_a_file_that_cannot_be_read_stops_no_other(tmp_path):
    (tmp_path / "a.tb").write_bytes(MESSY.encode("latin-1"))
    (tmp_path / "b.tb").write_text(MESSY)
    done = touba("fmt", ".", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "b.tb").read_text()) == (2, TIDY)
    assert "not UTF-8" in done.stderr
    assert (tmp_path / "a.tb").read_bytes() == MESSY.encode("latin-1")


def test_a_file_of_another_kind_is_refused(tmp_path):
    (tmp_path / "README.md").write_text(MESSY)
    done = touba("fmt", "README.md", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "README.md").read_text()) == (2, MESSY)


def test_standard_input_goes_to_standard_output():
    done = subprocess.run([SCRIPTS / "touba", "fmt", "-"], input=MESSY.encode(), capture_output=True)
    assert (done.returncode, done.stdout.decode(), done.stderr) == (0, TIDY, b"")
