import json

import pytest

from tests.support import ROOT, project
from touba_core.compiler.linker import program_text
from touba_core.ide.air_preview import links_in
from touba_core.project.disk import file_of

SOURCES = """
    # file: src/app.tb
    module app
    import function Shout from words

    # é😀
    function Greet
        description "A brace { and } and \\"source_ref\\": {"
        takes name as Text
        gives Text
        do
            if name == "😀"
                give "é" ++ name  # 😀

            # Not part of the `if`.
            Shout
                with words as name
                into loud
            give loud

    # Nor is this part of `Greet`.
    tool Ask
        gives Text
        human.approve
    # file: src/words.tb
    module words
    function Shout
        takes words as Text
        gives Text
        do
            give "¡" ++ words
"""


def linked(loaded):
    """Each object, with the text that it links to."""
    assert loaded.program.errors == []
    text = program_text(loaded.program)
    lines = text.split("\n")
    found = [
        (json.loads("\n".join(["{", *lines[first + 1 : last], "}"])), loaded.text_of(span))
        for first, last, span in links_in(text, loaded.program)
    ]
    assert len(found) == text.count('  "source_ref": {')
    return found


@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_each_object_links_to_its_own_text_and_no_further(mark, line_end):
    loaded = project(SOURCES)
    text = mark + loaded.snapshot.source(loaded.entry).text.replace("\n", line_end)
    loaded.workspace.set_buffer(loaded.entry, file_of(ROOT / "src/app.tb", text))
    by_id = {part.get("id"): source.replace("\r", "") for part, source in linked(loaded)}
    assert by_id["module:app"] == "module app"
    assert by_id["node:graph:function:app/Greet:1"] == 'if name == "😀"\n            give "é" ++ name'
    assert by_id["expression:graph:function:app/Greet:2"] == '"é" ++ name'
    assert by_id["function:app/Greet"].startswith("function Greet\n")
    assert by_id["function:app/Greet"].endswith("give loud")
    assert by_id["tool:app/Ask"].endswith("human.approve")
    assert by_id["expression:graph:function:words/Shout:1"] == '"¡" ++ words'
