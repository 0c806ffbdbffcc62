"""Breakpoints, steps and values, over the protocol."""

import pytest

from tests.dap.client import Refused, line_of
from tests.support import write_files

SHOP = """
    # file: src/shop/app.tb
    module shop.app

    import function Taxed from shop.tax

    limits run
        max_steps as 500

    enum Speed
        slow
        fast

    type Order
        cents is Int
        speed is Speed
        note is Optional of Text

    function Total
        takes orders as List of Order
        gives Int
        do
            # Each in turn.
            for order in orders
                Taxed
                    with cents as order.cents
                    into taxed
                bind label as Text = f"é😀 {text(taxed)}"
            bind all as Int = sum([one.cents for one in orders])
            give all

    strategy Main
        takes orders as List of Order
        gives Int
        do
            Total
                with orders as orders
                into total
            show
                with message as f"Total: {text(total)}"
            give 100 // total
    # file: src/shop/tax.tb
    module shop.tax

    define Rate as Int = 5
    define Unused as Float = 2.0

    function Taxed
        takes cents as Int
        gives Int
        do
            bind tax as Int = cents // Rate
            give cents + tax

    function Idle
        gives Int
        do
            give 0
"""
FOR, TAX = "for order in orders", "bind tax as Int = cents // Rate"


def orders(*cents):
    note = {"present": True, "value": "gift"}
    return {"orders": [{"cents": one, "speed": "fast", "note": note} for one in cents]}


@pytest.fixture
def app(tmp_path):
    return write_files(tmp_path / "ma boutique é", SHOP)


def test_steps_go_in_over_out_and_back_across_modules(client, app):
    assert client.launch(app, inputs=orders(10), stopOnEntry=True).stop() == ("entry", "Total")
    assert [client.go(step)[1] for step in ("stepIn", "next", "stepIn")] == [FOR, "Taxed", TAX]
    assert [(one["name"], one["source"]["name"], one["column"]) for one in client.stack()] == [
        ("Taxed", "tax.tb", 9),
        ("Total", "app.tb", 13),
        ("Main", "app.tb", 9),
    ]
    page = client.ask("stackTrace", threadId=1, startFrame=1, levels=1)
    assert ([one["name"] for one in page["stackFrames"]], page["totalFrames"]) == (["Total"], 3)
    assert client.go("stepOut")[1].startswith("bind label")
    assert [client.go(step)[1] for step in ("stepBack", "stepIn", "stepBack", "stepOut")] == [
        "Taxed",
        TAX,
        "Taxed",
        "show",
    ]
    assert client.finish() == 0
    assert client.output("stdout") == "Total: 10\nThe run gave 10\n"


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_a_breakpoint_moves_to_its_statement_or_says_why_not(client, app, mark):
    tax = app.with_name("tax.tb")
    if mark:
        app.write_bytes(mark + app.read_bytes().replace(b"\n", b"\r\n"))
    placed = client.break_at(app, "# Each in", "into taxed", "enum Speed", ("give all", {"condition": "al"}))
    assert [one["line"] for one in placed[:2]] == [line_of(app, FOR), line_of(app, "with cents") - 1]
    assert [one["verified"] for one in placed] == [True, True, False, False]
    assert "no statement" in placed[2]["message"]
    assert "no parameter or local `al`" in placed[3]["message"]
    idle, used = client.break_at(tax, "give 0", "bind tax")
    client.ask("configurationDone")
    client.ask("launch", program=str(app), inputs=orders(10))
    changed = client.event("breakpoint")["breakpoint"]
    assert (changed["id"], changed["message"]) == (idle["id"], "The program never uses `Idle`.")
    assert [client.stop()[1], client.go("continue")[1], client.go("continue")[1]] == [FOR, "Taxed", TAX]
    assert client.stopped["hitBreakpointIds"] == [used["id"]]
    client.break_at(app, "give 100")
    assert client.go("continue") == ("breakpoint", "give 100 // total")


def test_breakpoints_and_frames_follow_a_file_that_is_saved_during_the_run(client, app):
    client.launch(app, "bind all", "give all", inputs=orders(10)).stop()
    edited = app.read_text().replace("enum Speed", "# Two more\n# lines.\nenum Speed")
    edited = edited.replace("        show\n", "        bind new as Int = 1\n        show\n")
    app.write_text(edited.replace("give 100", "give 200").replace("        # Each in turn.\n", ""))
    kept, added, changed = client.break_at(app, "give all", "bind new", "give 200")
    assert [kept["line"], changed["line"]] == [line_of(app, "give all"), line_of(app, "give 200")]
    assert "launched without this line" in added["message"]
    assert client.go("continue") == ("breakpoint", "give all")
    assert client.go("continue") == ("breakpoint", "give 200 // total")
    assert (client.finish(), client.output("stdout")) == (0, "Total: 10\nThe run gave 10\n")
    assert client.output("console").count("The run still has the old text of") == 1


def test_conditions_hit_counts_and_log_points_hold_in_both_directions(client, app):
    places = [
        ("bind label", {"condition": "order.cents > 15 and taxed < 40"}),
        ("with cents", {"hitCondition": "4"}),
        (FOR, {"logMessage": '{sum([o.cents for o in orders])} in {"all"}', "hitCondition": "% 5"}),
    ]
    client.launch(app, *places, "give all", inputs=orders(10, 20, 30, 40)).stop()
    seen = [client.console("order.cents")]
    for move in ("continue", "continue", "reverseContinue", "reverseContinue", "continue", "continue"):
        assert client.go(move)[0] == "breakpoint"
        seen.append(client.console("order.cents"))
    assert seen == ["20", "30", "40", "30", "20", "30", "40"]
    assert client.go("continue")[1] == "give all"
    assert client.output("console") == "100 in all\n"
    client.break_at(app)
    assert client.go("reverseContinue") == ("entry", "Total")
    assert client.go("stepBack")[1] == "Total"


def test_locals_are_touba_values_and_end_with_their_block(client, app):
    client.launch(app, ("bind label", {"hitCondition": "2"}), "give all", inputs=orders(*range(1, 61))).stop()
    found = client.scope()
    assert list(found) == ["orders", "order", "taxed"]
    assert found["order"]["value"] == 'record Order { cents as 2, speed as Speed.fast, note as some("gift") }'
    assert (found["orders"]["type"], found["orders"]["indexedVariables"]) == ("List of Order", 60)
    assert list(client.members(found["orders"], filter="indexed", start=58, count=5)) == ["[58]", "[59]"]
    assert client.members(found["orders"], filter="named") == {}
    assert client.members(found["order"])["speed"]["evaluateName"] == "order.speed"
    assert client.values("Budgets")["max_steps"] == "490 left of 500"
    assert list(client.scope(frame=1)) == ["orders"]
    client.go("continue")
    assert list(client.scope()) == ["orders", "all"]
    with pytest.raises(Refused, match="no variable"):
        client.members(found["order"])
    client.go("reverseContinue")
    assert client.values("Budgets")["max_steps"] == "490 left of 500"


def test_an_expression_is_checked_and_evaluated_in_its_frame_and_changes_nothing(client, app):
    client.break_at(app.with_name("tax.tb"), "give cents")
    client.launch(app, inputs=orders(10)).stop()
    budgets = client.values("Budgets")
    assert client.console("cents + tax * Rate", "watch") == "20"
    assert client.console("Unused", "hover") == "2.0"
    outer = client.ask("evaluate", expression="copy order { cents as 7 }", frameId=client.stack()[1]["id"])
    assert (outer["type"], client.members(outer)["cents"]["value"]) == ("Order", "7")
    refusals = {
        "order": "no parameter or local `order`",
        "cents // 0": "zero",
        'cents + "a"': "Text",
        "Idle": "a function, not a value",
        "1 +": "Expected",
        "1\n        Idle": "one line",
        "": "Write an expression",
    }
    for text, reason in refusals.items():
        with pytest.raises(Refused, match=reason):
            client.console(text)
    assert client.values("Budgets") == budgets


def test_a_failure_stops_where_it_arises_with_its_frames_intact(client, app):
    client.launch(app, inputs=orders(), filters=["failure"])
    assert client.stop() == ("exception", "give 100 // total")
    assert client.values()["total"] == "0"
    assert "zero" in client.ask("exceptionInfo", threadId=1)["description"]
    assert client.go("stepBack") == ("step", "show")
    with pytest.raises(Refused, match="has not stopped at"):
        client.ask("exceptionInfo", threadId=1)
    assert client.go("continue")[0] == "exception"
    assert client.finish() == 1
    assert client.output("stdout") == "Total: 0\n"
    assert "The run failed with" in client.output("stderr")


def test_a_refusal_has_a_filter_of_its_own(connect, app):
    assert connect().launch(app, inputs=orders(*range(100)), filters=["failure"]).exit_code() == 1
    client = connect().launch(app, inputs=orders(*range(100)), filters=["refusal"])
    assert client.stop()[0] == "exception"
    assert client.ask("exceptionInfo", threadId=1)["exceptionId"] == "StepBudgetExceeded"
    assert client.values("Budgets")["max_steps"] == "0 left of 500"


def test_each_thread_steps_from_where_it_is_shown(client, tmp_path):
    source = write_files(
        tmp_path,
        """
        function Twice
            takes n as Int
            gives Int
            do
                bind once as Int = n
                give once * 2

        strategy All
            gives List of Int
            do
                parallel Twice
                    each n in [1, 2, 3]
                    with n as n
                    max_concurrency 3
                    max_items 3
                    into all
                give all
        """,
    )
    client.launch(source, "bind once").stop()
    threads = client.threads()
    assert client.go("next", threads["Twice [2]"]) == ("step", "give once * 2")
    assert (client.stopped["threadId"], client.values()["once"]) == (threads["Twice [2]"], "3")
    assert client.values(thread=threads["Twice [0]"]) == {"n": "1"}
    assert (client.go("continue")[0], client.values()) == ("breakpoint", {"n": "2"})
    assert (client.go("stepOut")[1], list(client.threads())) == ("give all", ["All"])


def test_places_are_in_the_clients_own_form(connect, app, tmp_path):
    client = connect(linesStartAt1=False, columnsStartAt1=False, pathFormat="uri")
    (tmp_path / "link").symlink_to(app.parents[2])
    uri, line = (tmp_path / "link/src/shop/tax.tb").as_uri(), line_of(app.with_name("tax.tb"), TAX) - 1
    client.ask("launch", program="src/shop/app.tb", cwd=str(tmp_path / "link"), inputs=orders(1))
    assert client.ask("setBreakpoints", source={"path": uri}, lines=[line])["breakpoints"][0]["line"] == line
    client.ask("configurationDone")
    top = client.stack(client.event("stopped")["threadId"])[0]
    assert (top["source"]["path"], top["line"], top["column"]) == (uri, line, 8)


def test_without_debugging_nothing_stops(client, app):
    assert client.launch(app, FOR, inputs=orders(1), noDebug=True, stopOnEntry=True).exit_code() == 0
