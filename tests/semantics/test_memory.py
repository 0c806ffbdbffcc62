from tests.support import check, project

ARCHIVE = """
        # file: src/archive.tb
        module archive
        memory Papers
        tool Fetch
            description "Reads a paper."
            gives Text
            requires memory_read
            uses memory Papers read
        tool Amend
            description "Rewrites a paper."
            gives Text
            requires memory_read, memory_write
            uses memory Papers read
            uses memory Papers write
        skill Study
            description "Studies a paper."
            gives Text
            uses Fetch
            memory Papers read
            do
                Fetch
        agent Keeper
            responsibility "Keep the papers."
            uses Fetch
            memory Papers read
            callable_by agent app.Scholar
"""


def test_write_does_not_include_read_and_each_missing_pair_is_an_error():
    check(f"""
        # file: src/app.tb
        module app
        import memory Papers from archive
        import tool Fetch, Amend from archive
        strategy Writer
            uses Fetch
            memory Papers write
            do
                Fetch
                #^^^^ OwnerMemoryScopeMissing
        agent Reader
            responsibility "Read."
            uses Amend
            #    ^^^^^ OwnerMemoryScopeMissing
            #    ^^^^^ OwnerMemoryScopeMissing
        {ARCHIVE}""")


def test_a_memory_of_the_same_name_is_another_memory():
    [error] = check(f"""
        # file: src/app.tb
        module app
        import tool Fetch from archive
        memory Papers
        strategy Read
            uses Fetch
            memory Papers read
            do
                Fetch
                #^^^^ OwnerMemoryScopeMissing
        {ARCHIVE}""")
    assert "`import memory Papers from archive`" in error.help


def test_a_body_needs_no_scope_for_a_tool_that_it_only_lists_or_reaches_through_a_skill():
    check(f"""
        # file: src/app.tb
        module app
        import skill Study from archive
        import tool Amend from archive
        strategy Read
            uses Study
            uses Amend
            do
                Study
        {ARCHIVE}""")


def test_an_agent_needs_the_scope_of_a_tool_at_any_depth():
    loaded = project(f"""
        # file: src/app.tb
        module app
        import skill Study from archive
        strategy Survey
            gives Text
            uses Study
            do
                parallel Study
                    each n in [1]
                    max_concurrency 1
                    max_items 1
                    into notes
        agent Scholar
            responsibility "Learn."
            uses Survey
        {ARCHIVE}""")
    [error] = loaded.program.errors
    assert (error.code, loaded.show(error.span)) == ("OwnerMemoryScopeMissing", "src/app.tb:14:10 `Survey`")
    assert [(related.span.path.name, related.message) for related in error.related] == [
        ("archive.tb", "`Study` calls `Fetch` here.")
    ]


def test_an_agent_reaches_a_fallback_but_not_what_a_skill_only_lists():
    [error] = check(f"""
        # file: src/app.tb
        module app
        import tool Fetch, Amend from archive
        skill Retry
            gives Text
            uses Retry
            uses Fetch
            uses Amend
            do
                Retry
            on failure handler
                fallback Fetch
        agent Scholar
            responsibility "Learn."
            uses Retry
            #    ^^^^^ OwnerMemoryScopeMissing
        {ARCHIVE}""")
    assert "`memory Papers read`" in error.help


def test_the_search_stops_at_another_agent():
    check(f"""
        # file: src/app.tb
        module app
        import agent Keeper from archive
        agent Scholar
            responsibility "Learn."
            uses Keeper
        {ARCHIVE}""")


def test_a_scope_missing_both_directly_and_through_a_skill_is_one_error():
    check(f"""
        # file: src/app.tb
        module app
        import skill Study from archive
        import tool Fetch from archive
        agent Scholar
            responsibility "Learn."
            uses Study
            uses Fetch
            #    ^^^^^ OwnerMemoryScopeMissing
        {ARCHIVE}""")


def test_a_faulty_scope_is_not_also_missing():
    [error] = check(f"""
        # file: src/app.tb
        module app
        import memory Papers from archive
        import tool Fetch from archive
        agent Scholar
            responsibility "Learn."
            uses Fetch
            memory Papers raed
            #             ^^^^ InvalidMemoryAccess
        {ARCHIVE}""")
    assert error.help == "Did you mean `read`?"


def test_lines_of_a_tool_accumulate():
    check("""
        memory Papers
        tool Amend
            gives Text
            requires memory_read, network
            requires network
            #        ^^^^^^^ DuplicateToolCapability
            uses memory Papers read
            uses memory Papers write
            #                  ^^^^^ MissingMemoryWriteCapability
            uses memory Papers read
            #^^^^^^^^^^^^^^^^^^^^^^ DuplicateToolMemoryAccess
            uses memory Amend read
            #           ^^^^^ UnknownMemoryReference
    """)


def test_a_misspelt_capability_is_not_also_missing():
    [error] = check("""
        tool Sign
            gives Text
            secrets PEN
            requires secrets_read
            #        ^^^^^^^^^^^^ UnknownToolCapability
    """)
    assert error.help == "Did you mean `secret_read`?"
