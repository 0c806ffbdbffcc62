"""The programs and helpers that these tests share."""

import asyncio
import shutil
import subprocess

import pytest

AGENT = """
    tool Look
        description "Looks a word up."
        takes word as Text
        gives Text

    agent Helper
        responsibility "Explain the word."
        takes word as Text
        gives Text
        uses Look
        callable_by strategy Main

    strategy Main
        takes word as Text
        gives Text
        uses Helper
        do
            Helper
                with word as word
                into answer
            give answer
"""
WORD = {"word": "tea"}

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")


def py(*values):
    return pytest.param("host.py", *values)


def mjs(*values):
    return pytest.param("host.mjs", *values, marks=needs_node)


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


def is_running(pid):
    """An orphan stays a zombie where nothing reaps it."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


# Its result nests without end, and has a bound too large for a grammar.
OUTLINE = """
    type Topic
        title is Text length 1..12
        parts is List of Topic length 0..1

    type Outline
        mood is Mood
        note is Optional of Mood
        summary is Text length 0..10000
        root is Topic

    enum Mood
        calm
        urgent

    agent Helper
        responsibility "Outline the word, very briefly."
        takes word as Text
        gives Outline
        callable_by strategy Main

    strategy Main
        takes word as Text
        gives Outline
        uses Helper
        do
            Helper
                with word as word
                into outline
            give outline
"""
