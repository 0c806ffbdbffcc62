"""Values that come from outside a run: dotenv files, replies and inputs."""

import pytest

from tests.runtime.bench import SECRET, WRITE

PROGRAM = """
    tool Pay
        description "Pays."
        takes cents as Int
        gives Int
        requires secret_read
        secrets KEY

    strategy Run
        takes cents as Int
        gives Int
        uses Pay
        do
            Pay
                with cents as cents
                into paid
            give paid
"""


@pytest.fixture
def project(bench):
    project = bench(PROGRAM)
    project.plan("Pay", "reply['value'] = cents")
    return project


def message_of(seen):
    return seen.failure.message


@pytest.mark.parametrize(
    ("line", "value"),
    [
        (r'KEY="a\bc\file"', r"a\bc\file"),
        (r'KEY="it\'s \a\v \\n"', r"it\'s \a\v \n"),
        ("KEY='C:\\keys\\' # a 'note'", "C:\\keys\\"),
        ("KEY = two words\t# note", "two words"),
        ("KEY=#hash", "#hash"),
        ("KEY=it's\u2028here", "it's\u2028here"),
    ],
)
def test_a_dotenv_value_reaches_the_handler_as_the_language_says(project, line, value):
    (project.folder / ".env").write_text(f"{line}\nOTHER='x'\n", encoding="utf-8")
    assert project.run({"cents": 1}).reason == "completed"
    assert project.log[0]["environment"]["KEY"] == value


@pytest.mark.parametrize(
    "line", [r"KEY='hush\'s'", 'KEY="hush\nhush"', "KEY='hush'hush", 'KEY="hush', "hush", "KEY=hush\0"]
)
def test_a_dotenv_line_that_has_no_meaning_is_refused_by_its_number(project, line):
    (project.folder / ".env").write_text(f"# Keys\n\n{line}\n")
    seen = project.run({"cents": 1})
    assert (seen.reason, project.started) == ("SecretsInvalid", [])
    assert "line 3" in message_of(seen)
    assert "hush" not in message_of(seen)


def test_a_missing_dotenv_file_or_key_is_named(project):
    path = project.folder / ".env"
    path.write_text("OTHER=1\n")
    assert f"the file {path} has none under `KEY`" in message_of(project.run({"cents": 1}))
    path.unlink()
    seen = project.run({"cents": 1})
    assert seen.reason == "SecretNotResolved"
    assert f"the file {path} does not exist" in message_of(seen)


@pytest.mark.parametrize(("key", "shown"), [("'value'", "value"), ("os.environ['KEY']", "[redacted-secret]")])
def test_a_reply_that_repeats_a_key_leaves_its_write_unknown(project, key, shown):
    project.binding("Pay")["effect_contract"] = WRITE
    twice = f"print(json.dumps(reply)[:-1] + 2 * (', %s: 2' % json.dumps({key})) + '}}'); sys.exit()"
    project.plan("Pay", twice)
    seen = project.run({"cents": 1})
    assert [write["tool_ref"] for write in seen.unknown_writes] == ["tool:app/Pay"]
    assert f"the key `{shown}` is given twice" in str(seen.events)
    assert SECRET not in str(seen.events)


def test_an_integer_that_is_too_large_is_told_the_range(project):
    told = "is outside the range of `Int`, which is -9007199254740991 to 9007199254740991"
    assert project.run({"cents": 2**53 - 1}).reason == "completed"
    assert told in message_of(project.run({"cents": -(2**53)}))
    project.plan("Pay", "reply['value'] = 2**53 + 1")
    assert told in message_of(project.run({"cents": 1}))


def test_a_comment_that_touches_a_closing_quote_is_told_to_move(project):
    (project.folder / ".env").write_text('KEY="hush"#note\n')
    assert "Put a space before the comment" in message_of(project.run({"cents": 1}))
