"""`--output-format github` and `sarif`, read back as the Actions runner and a SARIF viewer read them."""

import json
import re
from contextlib import chdir
from urllib.parse import unquote

import pytest
from click.testing import CliRunner

from tests.authority.repository import APPROVAL, Repository
from touba_core.cli.annotations import Annotation, Location, write_annotations
from touba_core.cli.main import main

GOOD = "module app\n\nfunction One\n    gives Int\n    do\n        give 1\n"
BAD = 'module app\n\nfunction One\n    gives Text\n    do\n        give "é😀" + missing\n'
WARNED = "module app\n\ntype Pair\n    left is Int\n    left is Int\n"
REFUSED = """module app

agent Reviewer
    responsibility "Review."

strategy Run
    uses Reviewer
    do
        Reviewer
"""


def commands(output):
    """Each line as the runner parses it: the command, its properties and its data."""

    def unescaped(text, codes):
        return re.sub(f"%({codes})", lambda found: chr(int(found[1], 16)), text)

    parsed = []
    for line in output.splitlines():
        before, head, data = line.split("::", 2)
        assert not before
        name, _, listed = head.partition(" ")
        pairs = (pair.split("=", 1) for pair in listed.split(","))
        properties = {key: unescaped(value, "25|0D|0A|3A|2C") for key, value in pairs}
        parsed.append((name, properties, unescaped(data, "25|0D|0A")))
    return parsed


def results(output):
    log = json.loads(output)
    (run,) = log["runs"]
    assert (log["version"], run["columnKind"]) == ("2.1.0", "unicodeCodePoints")
    rules = run["tool"]["driver"]["rules"]
    assert all(rules[result["ruleIndex"]]["id"] == result["ruleId"] for result in run["results"])
    return run["results"]


@pytest.fixture
def check(tmp_path):
    (tmp_path / ".git").mkdir()

    def run(text, output_format, *others, name="src/app.tb", cwd="."):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        with chdir(tmp_path / cwd):
            arguments = ["check", ".", "--output-format", output_format, *others]
            return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return run


@pytest.mark.parametrize("text", [BAD, "\ufeff" + BAD.replace("\n", "\r\n")], ids=["clean", "bom and crlf"])
def test_both_formats_mark_the_same_characters(check, text):
    line = BAD.split("\n")[5]
    start, end = line.index("missing") + 1, len(line) + 1
    done = check(text, "github")
    ((name, properties, data),) = commands(done.stdout)
    assert (done.exit_code, name, done.stderr) == (1, "error", "")
    place = {"file": "src/app.tb", "line": "6", "endLine": "6", "col": str(start), "endColumn": str(end)}
    assert properties == place | {"title": properties["title"]}
    assert data.startswith("src/app.tb:6: ")

    done = check(text, "sarif")
    (result,) = results(done.stdout)
    assert (done.exit_code, result["level"], result["ruleId"]) == (1, "error", properties["title"])
    region = result["locations"][0]["physicalLocation"]["region"]
    assert region == {"startLine": 6, "startColumn": start, "endLine": 6, "endColumn": end}


def test_a_byte_order_mark_is_no_column(check):
    plain, marked = (check(f"{mark}module 7\n", "sarif").stdout for mark in ("", "\ufeff"))
    assert results(plain)
    assert marked == plain


def test_warnings_and_clean_programs_exit_0(check):
    done = check(WARNED, "github")
    assert (done.exit_code, [name for name, _, _ in commands(done.stdout)]) == (0, ["warning"])
    assert [result["level"] for result in results(check(WARNED, "sarif").stdout)] == ["warning"]
    done = check(GOOD, "sarif")
    assert (done.exit_code, results(done.stdout)) == (0, [])
    assert check(GOOD, "github").output == ""


def test_paths_are_relative_to_the_repository_from_any_folder(check):
    name = "a,b: é 100%/src/app.tb"
    ((_, properties, _),) = commands(check(BAD, "github", name=name, cwd="a,b: é 100%").stdout)
    assert properties["file"] == name
    (result,) = results(check(BAD, "sarif", name=name, cwd="a,b: é 100%/src").stdout)
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert (uri, unquote(uri)) == ("a%2Cb%3A%20%C3%A9%20100%25/src/app.tb", name)


def test_the_other_place_of_an_error_is_given(check):
    (error,) = (one for one in results(check(REFUSED, "sarif").stdout) if one["level"] == "error")
    assert error["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == 3
    assert any(
        "\nsrc/app.tb:3: `Reviewer`" in data for _, _, data in commands(check(REFUSED, "github").stdout)
    )


def test_an_author_s_text_cannot_forge_a_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    forged = "x\n::notice::forged %0A ##[notice]"
    write_annotations("github", [Annotation(forged, "note", forged, Location(tmp_path / forged, 2, 1, 3, 1))])
    ((name, properties, data),) = commands(capsys.readouterr().out)
    assert (name, properties) == ("notice", {"file": forged, "line": "2", "endLine": "3", "title": forged})
    assert data.endswith(f":2: {forged}")


def test_nor_can_a_source_line_or_the_name_of_a_missing_file(check):
    assert "##[" not in check(BAD.replace("missing", "missing ##[notice]forged"), "github").output
    done = check(GOOD, "github", "##[notice]forged.tb")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "## [notice]forged.tb" in done.stderr


def test_an_author_s_text_is_no_placeholder_and_no_link(capsys):
    write_annotations("sarif", [Annotation("Code", "note", text) for text in ("{0} [1]", "[here](there)")])
    texts = [result["message"]["text"] for result in results(capsys.readouterr().out)]
    assert texts == ["{{0}} [1]", r"\[here\](there)"]


def test_json_is_refused_with_it(check):
    done = check(GOOD, "sarif", "--json")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "only one of --json and --output-format" in done.stderr


def authority(repository, *flags):
    with chdir(repository.root / "src"):
        return CliRunner().invoke(main, ["authority", ".", *flags], catch_exceptions=False)


def test_a_gain_of_authority_is_an_error_and_a_loss_is_a_note(tmp_path):
    repository, flags = Repository(tmp_path / "project"), ("--against", "HEAD", "--output-format")
    assert results(authority(repository, *flags, "sarif").stdout) == []

    repository.edit(APPROVAL, "")
    done = authority(repository, *flags, "github")
    gains = [(at["file"], data) for name, at, data in commands(done.stdout) if name == "error"]
    assert (done.exit_code, done.stderr) == (1, "")
    assert any(file == "src/app.tb" and "`Pay`" in data for file, data in gains)

    repository.commit()
    repository.edit("        if n > 0\n            Book\n", "")
    done = authority(repository, *flags, "sarif")
    assert (done.exit_code, {result["level"] for result in results(done.stdout)}) == (0, {"note"})


def test_authority_annotates_errors_and_has_no_format_without_a_ref(tmp_path):
    repository = Repository(tmp_path / "project")
    repository.edit("give paid", "give unknown")
    done = authority(repository, "--against", "HEAD", "--output-format", "sarif")
    assert (done.exit_code, {result["level"] for result in results(done.stdout)}) == (1, {"error"})
    done = authority(repository, "--output-format", "sarif")
    assert done.exit_code == 2
    assert "needs --against" in done.stderr
