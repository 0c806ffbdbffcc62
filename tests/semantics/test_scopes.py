from tests.support import check, project


def test_a_name_is_not_visible_in_its_own_statement():
    check("""
        strategy Count
            do
                bind total as Int = total
                #                   ^^^^^ InvalidGiveValue
                ask
                    into reply
                    with prompt as reply
                    #              ^^^^^ UnresolvedCallArgumentValue
                for row in row
                #          ^^^ InvalidLoopCollection
                    stop
    """)


def test_nothing_leaks_out_of_branches_that_all_bind_it():
    loaded = project("""
        function Pick
            takes big as Boolean
            gives Int
            do
                if big
                    bind size as Int = 9
                else
                    bind size as Int = 1
                give size
    """)
    [error] = loaded.program.errors
    assert error.code == "InvalidGiveValue"
    assert error.help == (
        "A name ends with the block that declares it. "
        "To get a value out of a branch, `give` it from a function."
    )
    assert [loaded.show(related.span) for related in error.related] == ["src/app.tb:10:18 `size`"]


def test_a_name_may_be_used_again_once_its_block_has_ended():
    check("""
        function Last
            gives Text
            do
                for item in [1]
                    bind seen as Int = item
                for item in [true]
                    bind seen as Boolean = item
                bind item as Text = "done"
                give item
    """)


def test_each_way_to_declare_a_visible_name_has_its_code():
    check("""
        strategy Clash
            takes _ as Optional of Int
            do
                if true
                    bind _ as Int = 1
                    #    ^ DuplicateLocalBinding
                if present _ as _
                #               ^ DuplicateLocalBinding
                    stop
                for _ in [1]
                #   ^ DuplicateResultBinding
                    stop
                ask
                    with prompt as "?"
                    into _
                    #    ^ DuplicateResultBinding
    """)


def test_an_opened_optional_is_visible_in_the_first_branch_only():
    check("""
        function OrElse
            takes maybe as Optional of Int
            gives Int
            do
                if present maybe as value
                    give value
                else if value > 0
                #       ^^^^^ InvalidGiveValue
                    give 1
                give 0
    """)


def test_a_comprehension_item_shadows_in_the_filter_and_the_value_only():
    check("""
        function Large
            takes n as List of Int
            gives List of Int
            do
                give concat([n + 1 for n in n if n > 9], n)
    """)


def test_of_two_parameters_with_one_name_the_last_holds_and_an_argument_fits_both():
    check("""
        function Twice
            takes n as Int
            takes n as Float
            gives Int
            do
                Twice
                    with n as 1
                Twice
                    with n as 1.5
                    #         ^^^ IncompatibleExpressionType
                give n
                #    ^ IncompatibleExpressionType
    """)


def test_keywords_are_names_where_the_grammar_has_no_use_for_them():
    check("""
        type Row
            text is Text
            type is Int
        function Read
            takes give as Row, present as Boolean, if as Int
            gives Text
            do
                if (present)
                    give give.text
                give text(if + give.type)
    """)


def test_a_call_without_into_leaves_no_name():
    check("""
        function Answer
            gives Int
            do
                Answer
                give answer
                #    ^^^^^^ InvalidGiveValue
    """)


def test_the_result_of_a_refused_call_draws_no_second_error():
    check("""
        function Lookup
            gives Int
            do
                Missing
                #^^^^^^ UnknownReference
                    with key as []
                    into found
                give found.size
    """)


def test_a_repeated_name_is_compared_with_its_previous_holder():
    check("""
        define Notes as Int = 1

        memory Notes
        #      ^^^^^ DuplicateDefinition

        memory Notes
        #      ^^^^^ DuplicateMemoryDeclaration
    """)


def test_only_the_first_unknown_names_of_a_body_get_a_suggestion():
    lines = "".join(f"        bind copy{n} as Int = totl\n" for n in range(60))
    errors = project(f"strategy Run\n    takes total as Int\n    do\n{lines}").program.errors
    assert ["Did you mean `total`?" in error.sentences for error in errors] == [True] * 50 + [False] * 10
