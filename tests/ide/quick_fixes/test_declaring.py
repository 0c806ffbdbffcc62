from tests.ide.quick_fixes.support import check_fix, titles


def test_a_tool_is_declared_from_its_call_and_listed():
    check_fix(
        """
        strategy Main
            takes name as Text
            gives Int
            do
                $0Count
                    with name as name
                    with tags as []
                    into count
                give count
                # The end.
        """,
        "Declare the tool `Count`, and list it in `uses` (widens authority)",
        """
             gives Int
        +    uses Count
                 # The end.
        +
        +tool Count
        +    takes name as Text, tags as List of Text
        +    gives Int
        """,
    )


def test_a_function_can_declare_only_a_function():
    fixture = """
        function Total
            gives Int
            do
                $0Prices
                    into prices
                give sum([price * 2 for price in prices])
    """
    assert titles(fixture) == ["Declare the function `Prices`"]
    check_fix(
        fixture,
        "Declare the function `Prices`",
        """
                 give sum([price * 2 for price in prices])
        +
        +function Prices
        +    gives List of Int
        +    do
        +        stop  # TODO
        """,
    )


def test_a_result_whose_fields_are_read_gets_a_record():
    check_fix(
        """
        strategy Main
            uses $0Find
            do
                Find
                    into order
                if order.is_paid and order.cents > 5
                    bind broken as
        """,
        "Declare the tool `Find`",
        """
                     bind broken as
        +
        +tool Find
        +    gives FindResult
        +
        +type FindResult
        +    is_paid is Boolean
        +    cents is Int
        """,
    )


def test_the_target_of_parallel_gives_one_element():
    check_fix(
        """
        strategy Main
            gives List of Date
            do
                parallel $0Due
                    each n in [1]
                    with days as n
                    max_concurrency 1
                    max_items 1
                    into dates
                give dates
        """,
        "Declare the function `Due`",
        """
                 give dates
        +
        +function Due
        +    takes days as Int
        +    gives Date
        +    do
        +        stop  # TODO
        """,
    )


def test_a_type_an_enum_a_constant_and_a_memory_are_declared_from_their_uses():
    head = "function Make\n    takes n as Int\n    gives "
    check_fix(
        f"{head}$0Box\n    do\n        give record Box {{ width as n }}\n",
        "Declare the type `Box`",
        "         give record Box { width as n }\n+\n+type Box\n+    width is Int",
    )
    check_fix(
        f"{head}Size\n    do\n        give $0Size.small\n",
        "Declare the enum `Size`",
        "         give Size.small\n+\n+enum Size\n+    small",
    )
    check_fix(
        f"{head}Boolean\n    do\n        give n > $0Most\n",
        "Declare the constant `Most`",
        "         give n > Most\n+\n+define Most as Int = 0  # TODO",
    )
    check_fix(
        'agent Clerk\n    responsibility "Helps."\n    memory $0Notes read\n',
        "Declare the memory `Notes`",
        "     memory Notes read\n+\n+memory Notes",
    )


def test_a_new_module_declares_what_is_imported_from_it():
    check_fix(
        """
        # file: src/app.tb
        module app
        import type Money from money
        import tool Charge from $0shop.billing
        import type Receipt from shop.billing
        import agent Clerk from shop.billing

        strategy Main
            takes price as Money
            gives Receipt
            uses Charge
            uses Clerk
            do
                Clerk
                Charge
                    with amount as price
                    into receipt
                give receipt
        # file: src/money.tb
        module money
        type Money
            cents is Int
        """,
        "Create the module `shop.billing` (widens authority)",
        """
        in src/shop/billing.tb
        +module shop.billing
        +
        +import type Money from money
        +
        +tool Charge
        +    takes amount as Money
        +    gives Receipt
        +
        +type Receipt
        +    name is Text default ""  # TODO
        +
        +agent Clerk
        +    gives Text  # TODO
        +    responsibility "TODO: say what this agent is responsible for."
        +    callable_by strategy app.Main
        """,
    )


def test_a_file_that_is_in_the_way_is_not_overwritten():
    assert not titles("""
        # file: src/app.tb
        module app
        import memory Notes from $0notes
        # file: src/notes.tb
        module other
    """)


def test_an_imported_name_is_declared_in_its_module():
    check_fix(
        """
        # file: src/app.tb
        module app
        import define $0Greeting from words
        function Greet
            gives Text
            do
                give Greeting
        # file: src/words.tb
        module words
        """,
        "Declare the constant `Greeting` in `words`",
        """
        in src/words.tb
         module words
        +
        +define Greeting as Text = ""  # TODO
        """,
    )
