"""Warnings and hints, each beside the cases where it must keep quiet."""

from functools import partial

from tests import support

check = partial(support.check, advice=True)


def test_what_an_agent_is_offered_needs_a_description():
    check("""
        tool Blank
            description "  "
            gives Text
        tool Clear
            description "Tells the time."
            gives Text
        strategy Exempt
            do
                stop
        agent Echo
            responsibility " Echo "
            callable_by agent Host
        agent Cook
            responsibility "Make lunch."
            callable_by agent Host
        agent Host
            responsibility "Welcome guests."
            uses Blank
            #    ^^^^^ AgentCapabilityDescriptionRequired
            uses Clear
            uses Exempt
            uses Echo
            #    ^^^^ AgentCapabilityDescriptionRequired
            uses Cook
    """)


def test_a_bare_call_is_quiet_when_locals_supply_it_and_those_count_as_read():
    [warning] = check("""
        tool Seat
            takes party as Float, name as Text
            gives Text
        strategy Welcome
            takes party as Int
            uses Seat
            do
                if party > 2
                    bind name as Text = "group"
                    Seat
                bind name as Int = 1
                Seat
                #^^^ BareCallMissesArgument
    """)
    assert "supplies `name` to `Seat`" in warning.message


def test_running_off_the_end_is_quiet_when_the_last_value_is_the_result():
    check("""
        tool Seat
            gives Text
        skill Passes
            gives Text
            uses Seat
            do
                Seat
        skill Drops
            gives Int
            uses Seat
            do
            #^ MayEndWithoutResult
                Seat
        skill Sometimes
            gives Text
            do
            #^ MayEndWithoutResult
                if true
                    give "table"
    """)


def test_unread_locals():
    check("""
        strategy Tidy
            takes unread as Int
            do
                bind spare as Int = 1
                #    ^^^^^ UnusedLocal
                bind _meant as Int = 1
                bind shown as Text = "hello"
                show
                    with message as f"{shown}"
                human.approve
                    with context as 1
                    into required
                for turn in [1]
                #   ^^^^ UnusedLocal
                    stop
    """)


def test_an_agent_with_no_interface_reads_every_visible_local():
    check("""
        agent Host
            responsibility "Welcome guests."
            callable_by strategy Open
        strategy Open
            uses Host
            do
                bind before as Int = 1
                Host
                bind after as Int = 1
                #    ^^^^^ UnusedLocal
    """)


def test_a_local_is_not_unread_when_its_reader_is_in_error():
    check("""
        strategy Tidy
            gives Int
            do
                bind total as Int = 1
                bind extra as Int = 1
                bind _sum as Int = (extra +
                #                         ^ AstError
                give totla
                #    ^^^^^ InvalidGiveValue
    """)


def test_names_that_hide_or_cannot_be_read():
    check("""
        type Visit
            date is Date
        function Spread
            takes date as Date, n as Int
            #     ^^^^ UnreadableLocal
            gives List of Int
            do
                give concat([n for n in [1]], concat([m for m in [1]], [m for m in [n]]))
                #                  ^ ShadowedLocal
    """)


def test_rights_that_a_body_does_not_need():
    check("""
        memory Guests
        tool Find
            gives Text
            requires memory_read
            uses memory Guests read
        tool Spare
            gives Text
        tool Backup
            gives Text
        skill Greet
            gives Text
            uses Find
            uses Find
            #^^^^^^^^ DuplicateUses
            uses Spare
            #^^^^^^^^^ UnusedUses
            uses Backup
            uses Guests
            #    ^^^^^^ UsesNotCallable
            memory Guests read
            memory Guests write
            #^^^^^^^^^^^^^^^^^^ UnusedMemoryScope
            do
                Find
            on failure handler
                fallback Backup
        agent Host
            responsibility "Welcome guests."
            uses Greet
            #    ^^^^^ AgentCapabilityDescriptionRequired
            memory Guests read
            memory Guests write
            #^^^^^^^^^^^^^^^^^^ UnusedMemoryScope
    """)


def test_a_right_is_not_unused_while_a_call_is_misspelt():
    check("""
        memory Guests
        tool Find
            gives Text
            requires memory_read
            uses memory Guests read
        strategy Greet
            uses Find
            memory Guests read
            do
                Fnid
                #^^^ UnknownReference
        agent Host
            responsibility "Welcome guests."
            uses Fnid
            #    ^^^^ UnknownReference
            memory Guests read
    """)


def test_an_agents_scope_is_not_unused_while_the_way_to_its_tool_is_broken():
    check("""
        memory Guests
        tool Find
            gives Text
            requires memory_read
            uses memory Guests read
        strategy Greet
            uses Find
            memory Guests read
            do
                Fnid
                #^^^ UnknownReference
        tool Count
            description "Counts guests."
            gives Int
            requires memory_read
            uses memory Gusets read
            #           ^^^^^^ UnknownMemoryReference
        agent Host
            responsibility "Welcome guests."
            uses Greet
            memory Guests read
        agent Usher
            responsibility "Seat guests."
            uses Count
            memory Guests read
    """)


def test_an_import_counts_as_used_wherever_its_name_is_written():
    check("""
        # file: src/app.tb
        module app
        import type Table, Menu, Wine, Bill from hall
        #                              ^^^^ UnusedImport
        import define Seats from hall
        import strategy Open from hall
        import memory Guests from hall
        #^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ UnusedImport
        define First as Menu = Menu.set
        type Booking
            table is Optional of Table
        agent Host
            responsibility "Welcome guests."
            callable_by strategy Open
        function Spare
            gives Int
            do
                give 1
                give Seats
                #^^^^^^^^^ UnreachableStatement
        define Broken as Text = (Wine.red
        #                             ^^^ AstError
        # file: src/hall.tb
        module hall
        memory Guests
        define Seats as Int = 40
        enum Table
            round
        enum Menu
            set
        enum Wine
            red
        enum Bill
            split
        strategy Open
            do
                stop
    """)


def test_an_import_is_not_unused_when_the_value_that_names_it_is_refused():
    check("""
        # file: src/app.tb
        module app
        import type Table, Menu, Wine from hall
        import define Seats, Steps, Wait from hall
        limits run
            max_steps as Steps
            #            ^^^^^ InvalidRunLimits
        define Nothing as Int = none(Table)
        #                       ^^^^^^^^^^^ UnsupportedModuleConstantExpression
        define Lunch as Int = record Menu {}
        #                     ^^^^^^^^^^^^^^ UnsupportedModuleConstantExpression
        tool Book
            gives Text
            human.approve
                with timeout_ms as Wait
                #                  ^^^^ InvalidHumanApprovalPolicy
        strategy Open
            takes wine as Text
            do
                stop
        trigger Daily
            on schedule "every 1d"
            runs strategy Open
            with wine as Wine.red
            #            ^^^^^^^^ InvalidTriggerArgument
            limits
                max_runs_per_day as Seats
                #                   ^^^^^ InvalidTriggerLimit
                timeout_ms as 1
        # file: src/hall.tb
        module hall
        define Seats as Int = 40
        define Steps as Int = 40
        define Wait as Int = 40
        enum Table
            round
        type Menu
            price is Int
        enum Wine
            red
    """)


def test_a_record_is_endless_only_without_a_list_or_an_optional_on_the_way():
    check("""
        type Hen
            egg is Egg
        type Egg
            hen is Hen
            #      ^^^ EndlessRecordType
        type Chain
            next is Optional of Chain
            others are List of Chain
    """)


def test_values_that_are_known_to_fail():
    check("""
        define Zero as Int = 0
        define Two as Int = 2
        define Always as Boolean = true
        strategy Spin
            gives Float
            do
                human.approve
                    with context as 1
                    with timeout_ms as Zero
                    #                  ^^^^ TimeoutOutOfRange
                    into first
                human.approve
                    with context as 1
                    with timeout_ms as Two
                    into second
                while Always
                #     ^^^^^^ ConstantLoopCondition
                    if Always
                        stop
                give Zero / Two / (Zero)
                #                 ^^^^^^ DivisionByZeroConstant
    """)


def test_a_fallback_gets_only_what_is_visible_at_the_first_call():
    check("""
        tool Call
            gives Text
        tool Write
            takes address as Text
            gives Text
        skill Early
            gives Text
            uses Call
            uses Write
            do
                bind address as Text = "Mill Lane"
                Call
            on failure handler
                fallback Write
        skill Late
            gives Text
            uses Call
            uses Write
            do
                Call
                    into address
                give address
            on failure handler
                fallback Write
                #        ^^^^^ FallbackSignatureMismatch
    """)


def test_a_qualified_caller_is_looked_for_beside_the_program():
    warnings = check("""
        # file: src/app.tb
        module app
        agent Host
            responsibility "Welcome guests."
            callable_by strategy hall.Open
            callable_by strategy hall.Opne
            #                    ^^^^^^^^^ UnknownQualifiedCaller
            callable_by agent hall.Open
            #                 ^^^^^^^^^ UnknownQualifiedCaller
            callable_by agent yard.Open
            #                 ^^^^^^^^^ UnknownQualifiedCaller
        # file: src/hall.tb
        module hall
        strategy Open
            do
                stop
    """)
    assert [warning.help for warning in warnings] == [
        "Did you mean `Open`?",
        "`Open` is a strategy.",
        "No module `yard` was found in this project.",
    ]
