import pytest

from tests.support import compiled, files_of

PROGRAM = """
    module app
    skill S
        takes a as Boolean, b as Optional of Text
        gives Text
        do
            if a
                give f"é{("x")}!"   # a comment
            # between the arms

            else if present b as y
                give ("😀" ++ y) ++ (y)
            # after the block
            S
        on failure business
            stop
        uses S

    # the last comment
"""


def spanned(fixture, part):
    data = files_of(fixture)["src/app.tb"].encode()
    at = part["source_ref"]
    for end in ("start", "end"):
        before = data[: at[f"{end}_byte"]].split(b"\n")
        assert (at[f"{end}_line"], at[f"{end}_column"]) == (len(before) - 1, len(before[-1]))
    return data[at["start_byte"] : at["end_byte"]].decode().replace("\r", "")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_a_block_reaches_the_next_code_and_a_line_its_last_token(line_end):
    fixture = files_of(PROGRAM)["src/app.tb"].replace("\n", line_end)
    air = compiled(fixture)
    (graph,), (skill,) = air["execution_graphs"], air["definitions"]["skills"]
    nodes = [spanned(fixture, node) for node in graph["nodes"]]
    else_if = 'if present b as y\n            give ("😀" ++ y) ++ (y)\n        # after the block\n        '
    assert nodes[0].startswith("if a\n")
    assert nodes[0].endswith(else_if)
    assert nodes[1:] == ['give f"é{("x")}!"', else_if, "y", 'give ("😀" ++ y) ++ (y)', "S", "stop"]
    assert [spanned(fixture, entry) for entry in graph["expressions"]] == [
        *("é", '{("x")}', "!"),
        *(else_if, "y"),
        *('"😀" ++ y', '("😀" ++ y) ++ (y)'),
    ]
    edges = [spanned(fixture, edge) for edge in graph["edges"]]
    assert edges == [nodes[1], nodes[4], nodes[4], else_if, "S", "stop"]
    assert spanned(fixture, graph).endswith("        S\n    ")
    assert spanned(fixture, skill).endswith("# the last comment\n")
    assert spanned(fixture, skill["signature"]["inputs"][1]) == "b as Optional of Text"


def test_a_byte_order_mark_changes_nothing():
    assert compiled("# file: src/app.tb\n\ufeffmodule app\nmemory M") == compiled("module app\nmemory M")


def test_bytes_are_counted_right_far_into_a_line():
    fixture = f'type R\n    a is Text default "{"é" * 700}"\n    b is Int'
    assert spanned(fixture, compiled(fixture)["definitions"]["types"][0]["fields"][1]) == "b is Int"


@pytest.mark.parametrize(
    ("path", "source_id"), [("app.tb", "app.tb"), ("src/x/src/shop/app.tb", "src/shop/app.tb")]
)
def test_a_source_id_counts_from_above_the_nearest_src(path, source_id):
    assert compiled(f"# file: {path}\nmodule app")["module"]["source_ref"]["source_id"] == source_id
