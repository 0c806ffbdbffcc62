"""Secrets are hidden in free text, however they are written there."""

import base64
import json
import random
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from touba_core.runtime.redaction import FRAGMENT_LENGTH, MARK, Redactor, without_controls

SECRETS = ["Zq7-pin", "é\"\\ü 😀'Zq%41", "sk_live_Zq7Wm2Xv9Kp4Rt6Yh8", "Zq7W\nXv9K\tp4"]
WRITINGS = {
    "as it is": lambda text: text,
    "repr": lambda text: repr(text)[1:-1],
    "ascii": lambda text: ascii(text)[1:-1],
    "bytes": lambda text: repr(text.encode())[2:-1],
    "JSON": lambda text: json.dumps(text)[1:-1],
    "JSON in JSON in a repr": lambda text: repr(json.dumps(json.dumps(text)[1:-1])[1:-1])[1:-1],
    "all escaped": lambda text: "".join(f"\\u{ord(one):04X}" if one.isascii() else one for one in text),
    "URL": quote,
    "form": quote_plus,
    "coloured": "\x1b[1;31m".join,
    "coloured in a repr": lambda text: repr("\x1b[0m".join(text))[1:-1],
    "linked": "\x1b]8;;\x07".join,
    "with controls": "\x00\r\u200b".join,
    "wrapped": "\n    ".join,
}


@pytest.mark.parametrize("writing", WRITINGS)
@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_found_however_it_is_written(secret, writing):
    assert Redactor(SECRETS).redacted(f"a <{WRITINGS[writing](secret)}> b") == f"a <{MARK}> b"


def test_a_colour_code_cannot_swallow_the_start_of_a_secret():
    assert without_controls(Redactor(["Zq7-pin"]).redacted("\x1b[Zq7-pin")).endswith("edacted-secret]")


def test_a_shortened_secret_and_each_line_of_a_long_one_are_hidden():
    redactor = Redactor(SECRETS)
    assert redactor.redacted(f"'{SECRETS[2][3 : 3 + FRAGMENT_LENGTH]}'...") == f"'{MARK}'..."
    assert redactor.redacted("'Zq7W\\n' +\n  'Xv9K\\tp4'") == f"'{MARK}\\n' +\n  '{MARK}'"


@pytest.mark.parametrize("user", ["a:", "ab:", "abc:"])
def test_a_secret_in_basic_authentication_is_hidden(user):
    header = base64.b64encode(f"{user}{SECRETS[2]}".encode()).decode()
    assert len(Redactor(SECRETS).redacted(header).replace(MARK, "")) <= 12


@given(st.integers(0, 30), st.integers(0, 30))
def test_no_cut_leaves_a_part_of_a_secret(head, tail):
    text = Redactor(SECRETS).excerpt("...Zq7-pin..." * 5, head, tail)
    kept = text.replace(MARK, "").split("\n")
    assert set(kept[0] + kept[-1]) <= {"."}


def test_an_api_key_in_the_environment_is_hidden_and_a_placeholder_is_not(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-Zq7Wm2")
    monkeypatch.setenv("OLLAMA_API_KEY", "none")
    assert Redactor().redacted("sk-Zq7Wm2 or none") == f"{MARK} or none"


def test_the_path_of_a_key_file_does_not_hide_its_neighbours(tmp_path):
    (key := tmp_path / "key.json").touch()
    assert Redactor([str(key)]).redacted(f"{key} {tmp_path}/pay.py") == f"{MARK} {tmp_path}/pay.py"


@pytest.mark.parametrize("writing", WRITINGS)
def test_a_long_key_and_a_short_secret_are_both_found(writing):
    key = base64.b64encode(random.Random(0).randbytes(1200)).decode()
    write = WRITINGS[writing]
    text = f"{write(key[:40])} <{write('Zq7-pin')}> {write(key[-FRAGMENT_LENGTH:])}"
    assert Redactor([key, "Zq7-pin"]).redacted(text) == f"{MARK} <{MARK}> {MARK}"
