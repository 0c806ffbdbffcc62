"""Arguments, purity, `uses`, `callable_by` and failure handlers."""

from tests.support import check, project


def test_a_bare_call_needs_no_arguments_until_it_has_a_line():
    [error] = check("""
        tool Print
            takes page as Text, copies as Int
            gives Text
        skill Publish
            gives Text
            uses Print
            do
                Print
                Print
                #^^^^ MissingExplicitCallArgument
                    into proof
    """)
    assert error.message == "`Print` is not given `page` and `copies`."


def test_a_strategy_or_an_agent_always_needs_its_arguments():
    check("""
        agent Editor
            responsibility "Edit."
            takes draft as Text
            gives Text
            callable_by strategy Publish
        strategy Publish
            takes draft as Text
            gives Text
            uses Editor
            uses Publish
            do
                Editor
                #^^^^^ MissingExplicitCallArgument
                Publish
                #^^^^^^ MissingExplicitCallArgument
    """)


def test_a_misspelt_argument_is_not_also_missing():
    [error] = check("""
        function Double
            takes amount as Int
            gives Int
            do
                Double
                    with amuont as 1
                    #    ^^^^^^ UnknownCallArgument
                stop
    """)
    assert error.help == "Did you mean `amount`?"


def test_targets_without_a_result():
    check("""
        agent Watcher
            responsibility "Watch."
            callable_by strategy Start
        strategy Start
            uses Watcher
            do
                Watcher
                Watcher
                #^^^^^^ EnrichedAgentCallBlocked
                    into seen
                Start
                #^^^^ StrategyInterfaceRequired
    """)


def test_a_function_is_pure_at_any_depth_and_each_breach_is_one_error():
    check("""
        skill Idle
            gives Int
            do
                give 1
        strategy Start
            do
                stop
        agent Helper
            responsibility "Help."
        function Pure
            gives Int
            do
                for n in [1]
                    if false
                        Idle
                        #^^^ FunctionNotPure
                Start
                #^^^^ StrategyInterfaceRequired
                Helper
                #^^^^^ AgentCallerNotAllowed
                ask
                #^^ UserInteractionInFunction
                human.review
                #^^^^^^^^^^^ HumanApprovalInFunction
                give 1
    """)


def test_uses_is_neither_transitive_nor_met_by_an_import():
    first, *_ = check("""
        # file: src/app.tb
        module app
        import tool Print from press
        import skill Bind from press
        import function Count from press
        skill Publish
            gives Text
            uses Bind
            do
                Bind
                Count
                Print
                #^^^^ CapabilityNotDeclaredInUses
                Print
                #^^^^ CapabilityNotDeclaredInUses
                Publish
                #^^^^^^ CapabilityNotDeclaredInUses
        # file: src/press.tb
        module press
        tool Print
            gives Text
        function Count
            gives Int
            do
                give 1
        skill Bind
            gives Text
            uses Print
            do
                Print
    """)
    assert first.help == "To allow the call, add `uses Print` to `Publish`."


def test_a_misspelt_uses_is_not_also_missing():
    [error] = check("""
        tool Print
            gives Text
        strategy Publish
            uses Pirnt
            #    ^^^^^ UnknownReference
            do
                Print
    """)
    assert error.help == "Did you mean `Print`?"


NEWSROOM = """
    # file: src/app.tb
    module app
    import agent Editor from staff
    import strategy Review from staff
    strategy Publish
        uses Editor
        do
            Editor
    # file: src/staff.tb
    module staff
    agent Editor
        responsibility "Edit."
        callable_by strategy app.Publish
    strategy Publish
        do
            stop
    strategy Review
        do
            stop
"""


def test_a_caller_in_another_module_is_named_in_full():
    assert project(NEWSROOM).program.errors == []


def test_a_caller_of_the_same_name_in_the_agents_module_is_someone_else():
    loaded = project(NEWSROOM.replace("app.Publish", "Publish"))
    [error] = loaded.program.errors
    assert error.code == "AgentCallerNotAllowed"
    assert error.help == "To allow it, add `callable_by strategy app.Publish` to `Editor`."
    assert [(loaded.show(span), message) for span, message in error.related] == [
        ("src/staff.tb:2:7 `Editor`", "`Editor` accepts only `strategy staff.Publish`.")
    ]


def test_a_caller_of_the_right_name_and_the_wrong_kind_is_someone_else():
    errors = project(NEWSROOM.replace("strategy app.Publish", "agent app.Publish")).program.errors
    assert [error.code for error in errors] == ["AgentCallerNotAllowed", "ImportDeclarationNotFound"]


def test_a_right_to_call_is_not_lent_to_what_the_caller_calls():
    check("""
        agent Editor
            responsibility "Edit."
            callable_by strategy Publish
        strategy Publish
            uses Polish
            uses Editor
            do
                Polish
        skill Polish
            gives Text
            uses Editor
            do
                Editor
                #^^^^^ AgentCallerNotAllowed
    """)


def test_listing_an_agent_needs_its_consent_only_from_an_agent_itself_included():
    check("""
        agent Editor
            responsibility "Edit."
            uses Editor
            #    ^^^^^^ AgentCallerNotAllowed
            callable_by agent Chief
        agent Chief
            responsibility "Decide."
            uses Editor
        strategy Publish
            uses Editor
            do
                stop
    """)


def test_lines_of_callable_by():
    check("""
        strategy Publish
            do
                stop
        agent Editor
            responsibility "Edit."
            callable_by strategy Publish
            callable_by strategy app.Publish
            #^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ DuplicateCallableByRule
            callable_by agent Publish
            #                 ^^^^^^^ UnknownCallableByCaller
            callable_by skill elsewhere.Publish
            #           ^^^^^ InvalidCallableByCallerKind
            callable_by agent elsewhere.Publish
    """)


def test_a_handler_is_checked_once_the_body_calls_anything_at_any_depth():
    check("""
        tool Print
            gives Text
        function Count
            gives Int
            do
                give 1
        skill Publish
            gives Text
            on failure business
                stop
                fallback Count
                fallback Print
                #        ^^^^^ CapabilityNotDeclaredInUses
                fallback Lost
                #        ^^^^ UnknownReference
            do
                if true
                    Count
        skill Idle
            gives Text
            do
                give ""
            on failure business
                fallback Lost
                fallback Print
    """)


def test_a_skill_has_one_handler_whatever_the_families():
    check("""
        skill Idle
            gives Text
            do
                stop
            on failure business
                stop
            on failure provider
            #^ DuplicateDeclarationClause
                stop
    """)


def test_a_skill_that_calls_an_agent_is_told_only_that_it_cannot():
    check("""
        agent Judge
            responsibility "Judges."
            takes facts as Text
            gives Text

        skill Delegate
            gives Text
            do
                Judge
        #       ^^^^^ AgentCallerNotAllowed
                    into verdict
                give verdict
    """)


def test_a_human_step_in_a_function_is_told_only_to_move():
    check("""
        function Pure
            gives Int
            do
                show
        #       ^^^^ UserInteractionInFunction
                    with message as 1
                human.approve
        #       ^^^^^^^^^^^^^ HumanApprovalInFunction
                    with colour as "red"
                give 1
    """)
