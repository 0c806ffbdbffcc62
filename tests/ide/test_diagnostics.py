from tests.support import project
from touba_core.ide.diagnostics import MAX_SHOWN, diagnostics


def shown(fixture):
    loaded = project(fixture)
    return loaded, diagnostics(loaded.snapshot, loaded.entry)


def test_errors_of_other_files_gather_by_code_on_the_import_that_leads_there():
    loaded, found = shown("""
        # file: src/app.tb
        module app
        import memory Notes from near
        agent Helper
            responsibility "Help."
            memory Notes read
        # file: src/near.tb
        module near
        import memory Far from far
        memory Notes
        # file: src/far.tb
        module far
        memory Far
        define A as Nothing = 1
        define B as Nowhere = 1
        define C as Int = "one"
    """)
    unknown, mismatch = found[:2]
    assert [loaded.show(report.span) for report in (unknown, mismatch)] == ["src/app.tb:2:26 `near`"] * 2
    assert unknown.message == "In `far.tb` (and 1 more of this kind): There is no type `Nothing` here."
    assert [loaded.text_of(related.span) for related in unknown.related] == ["Nothing", "Nowhere"]
    assert mismatch.code == "IncompatibleExpressionType"


def test_a_cycle_shows_in_the_file_that_is_open():
    loaded, found = shown("""
        # file: src/a.tb
        module a
        import memory B from b
        memory A
        # file: src/b.tb
        module b
        import memory A from a
        memory B
    """)
    assert (found[0].code, loaded.show(found[0].span)) == ("ImportCycleDetected", "src/a.tb:2:22 `b`")


def test_past_the_limit_errors_come_first_and_the_rest_are_counted():
    unused = "strategy Run\n    do\n        bind n as Int = 1\n"
    _, found = shown(unused + "".join(f'define C{n} as Int = ""\n' for n in range(MAX_SHOWN + 4)))
    assert [report.code for report in found] == ["IncompatibleExpressionType"] * MAX_SHOWN
    assert found[-1].help == "5 more diagnostics are not shown."
