from tests.support import project
from touba_core.ide.document_structure import folds, links, selections, symbol_of
from touba_core.ide.semantic_tokens import chunk_tokens, enums_of

PROGRAM = """
    # file: src/app.tb
    module app
    import type Speed from shop.parts
    import tool Gone from nowhere
    # Two lines
    # of comment.
    type Order
        lines are List of Int
        speed is Speed

    function Total
        takes order as Order, fee as
        gives Int
        do
            if order.speed == Speed.slow
                give sum(order.li$0nes) + 1
            else
                give (

    tool
    # file: src/shop/parts.tb
    module shop.parts
    enum Speed
        slow
    """


def test_symbols_nest_and_survive_broken_lines():
    def shown(symbol):
        return f"{symbol.kind} {symbol.name} ({symbol.detail})", [
            shown(child)[0] for child in symbol.children
        ]

    symbols = filter(None, map(symbol_of, project(PROGRAM).program.entry.file.chunks))
    assert list(map(shown, symbols)) == [
        ("module app (module)", []),
        ("type Order (type)", ["field lines (List of Int)", "field speed (Speed)"]),
        ("function Total (function, gives Int)", ["parameter order (Order)", "parameter fee ()"]),
    ]


def test_blocks_comments_and_imports_fold_and_a_limit_keeps_the_outer_ones():
    file = project(PROGRAM).program.entry.file
    outer = [(1, 2, "imports"), (3, 4, "comment"), (5, 7, None), (9, 16, None)]
    assert [fold[:3] for fold in folds(file)] == [*outer, (12, 16, None), (13, 14, None), (15, 16, None)]
    assert [fold[:3] for fold in folds(file, limit=4)] == outer


def test_a_selection_grows_from_the_word_to_the_file():
    loaded = project(PROGRAM)
    steps = [loaded.text_of(span) for span in selections(loaded.snapshot, loaded.cursor)]
    assert steps[:5] == [
        "lines",
        "order.lines",
        "sum(order.lines)",
        "sum(order.lines) + 1",
        "give sum(order.lines) + 1",
    ]
    assert list(dict.fromkeys(step.split()[0] for step in steps[5:])) == [
        "if",
        "do",
        "takes",
        "function",
        "module",
    ]


def test_only_an_import_that_is_found_has_a_link():
    loaded = project(PROGRAM)
    [link] = links(loaded.snapshot, loaded.entry)
    assert (loaded.text_of(link.span), link.target.name) == ("shop.parts", "parts.tb")


def check_tokens(fixture):
    loaded = project(fixture)
    found = {
        item.span(span): " ".join([style.type, *style.modifiers])
        for item in loaded.program.entry.items()
        for span, style in chunk_tokens(item.chunk, item.facts, enums_of(loaded.program))
    }
    assert [found.get(span, "none") for span, _ in loaded.marks()] == [words for _, words in loaded.marks()]


def test_a_name_is_coloured_by_what_it_means():
    check_tokens("""
        enum Speed
        #    ^^^^^ enum declaration
            slow
        #   ^^^^ enumMember declaration
        define Fee as Int = 3
        #             ^^^ type defaultLibrary
        type Order
            give is Speed
        #   ^^^^ property declaration
        function Total
            takes order as Order
        #                  ^^^^^ struct
            gives Text
            do
                bind cents as Int = sum([Fee, nothing])
        #            ^^^^^ variable declaration
        #                           ^^^ function defaultLibrary
        #                                ^^^ variable readonly
        #                                     ^^^^^^^ none
                give f"a{order.give}"
        #       ^^^^ keyword
        #               ^ operator
        #                ^^^^^ parameter
        #                      ^^^^ property
    """)


def test_keywords_keep_their_colour_on_a_half_typed_line():
    check_tokens("""
        tool Pay
            takes ) cents as Int
        #   ^^^^^ keyword
        #                 ^^ keyword
    """)
