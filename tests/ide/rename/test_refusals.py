import pytest

from tests.ide.navigation.shop import SHOP, with_cursor
from tests.ide.rename.checks import refusal, renamed
from tests.support import write_files
from touba_core.base.spans import FileOffset
from touba_core.ide.rename.preconditions import RenameError
from touba_core.ide.rename.rename import prepare_rename
from touba_core.project import disk
from touba_core.project.workspace import Workspace
from touba_core.syntax.limits import MAX_CHARACTERS


@pytest.mark.parametrize(
    ("cursor", "within", "reason"),
    [
        ("ta$0kes", None, "There is no name here"),
        ("gives Te$0xt", None, "`Text` is built into the language."),
        ("secret_$0read", None, "`secret_read` is built into the language."),
        ("POST_$0KEY", None, "comes from outside the program"),
        ("payload.or$0der", None, "comes from outside the program"),
        ("for strategy:shop.app/R$0un", None, "does not change strings"),
        ("app/R$0un", "build/app.air.json", "This file is generated"),
        ("app/R$0un", "build/run.json", "This file is generated"),
    ],
)
def test_some_things_take_no_new_name(cursor, within, reason):
    loaded = with_cursor(cursor, within=within)
    with pytest.raises(RenameError, match=reason):
        prepare_rename(loaded.snapshot, loaded.cursor)


def test_a_ref_that_names_nothing():
    fixture = SHOP.replace("strategy shop.app.Run", "strategy shop.app.Gone")
    assert refusal("Go$0ne", "Here", fixture) == "The declaration of `Gone` is not in this project."


@pytest.mark.parametrize(
    ("cursor", "name", "reason"),
    [
        ("uses Sh$0ip", "ship", "`ship` cannot name a tool. The name must start with a capital letter"),
        ("uses Sh$0ip", "Ship It", "cannot name a tool"),
        ("uses Sh$0ip", "Shïp", "cannot name a tool"),
        ("uses Sh$0ip", "Send\n", "cannot name a tool"),
        (
            "into se$0nt",
            "Sent",
            "`Sent` cannot name a local. The name must start with a lowercase letter or `_`",
        ),
        ("ci$0ty is", "", "cannot name a field"),
        ("sl$0ow", "1st", "cannot name a member"),
        ("enum Sp$0eed", "List", "`List` is a keyword wherever a type is written."),
        ("type Add$0ress", "Date", "would hide the built-in `Date`"),
        ("into se$0nt", "text", "`text` cannot be used"),
        ("into se$0nt", "not", "`not` cannot be used"),
        ("takes or$0der", "true", "`true` cannot be used"),
        ("uses Sh$0ip", "Speed", "`Speed` is already the name of an enum, at src/shop/orders.tb:3."),
        ("uses Sh$0ip", "Placed", "`Placed` is already the name of a trigger, at src/shop/app.tb:18."),
        ("uses Sh$0ip", "Clerk", "src/shop/app.tb already imports another `Clerk`"),
        ("sp$0eed is", "address", "`Order` already has a field `address`, at src/shop/orders.tb:11."),
        ("sl$0ow", "fast", "`Speed` already has a member `fast`"),
        ("into se$0nt", "order", "at src/shop/app.tb:14: `order` is already declared."),
        ("takes or$0der", "sent", "at src/shop/app.tb:14: `sent` is already declared."),
    ],
)
def test_a_name_that_is_invalid_or_taken(cursor, name, reason):
    assert reason in refusal(cursor, name)


def test_a_name_that_is_a_keyword_just_where_it_would_stand():
    fixture = """
        skill S
            takes ok as Boolean, no as Boolean
            gives Int
            do
                if ok
                    stop
    """
    assert "`present` would cause an error at src/app.tb:7" in refusal("takes o$0k", "present", fixture)
    assert renamed("n$0o as", "present", fixture) == ["app.tb: takes ok as Boolean, present as Boolean"]


SCALED = """
    function Scaled
        takes all as List of Int, factor as Int
        gives List of Int
        do
            give [n * factor for n in all]
"""


def test_the_item_of_a_comprehension_may_hide_a_name_but_not_capture_it():
    assert (
        refusal("for $0n", "factor", SCALED)
        == "The `factor` at src/app.tb:7 would start to refer to this local."
    )
    assert (
        refusal("fac$0tor", "n", SCALED)
        == "At src/app.tb:7, `n` would refer to something other than this parameter."
    )
    assert renamed("for $0n", "all", SCALED) == ["app.tb: give [all * factor for all in all]"]


def test_a_name_that_is_unknown_now_is_not_captured():
    fixture = 'tool Wipe\n    gives Text\nagent A\n    responsibility "Reads."\n    uses Read'
    assert (
        refusal("Wi$0pe", "Read", fixture) == "The `Read` at src/app.tb:7 would start to refer to this tool."
    )


@pytest.mark.parametrize(
    ("cursor", "old", "new", "place"),
    [
        ("strategy R$0un", '"Answers."', '"Answers."\n    callable_by strategy shop.app.Old', "staff.tb:6"),
        ("uses Sh$0ip", '"bindings": {', '"bindings": {"tool:shop.orders/Old": {},', "touba.manifest.json:3"),
    ],
)
def test_rights_that_were_left_behind_under_the_new_name_are_not_taken_over(cursor, old, new, place):
    reason = refusal(cursor, "Old", SHOP.replace(old, new))
    assert place in reason
    assert reason.endswith("and give it the rights granted there.")


BY_NAME = """
    # file: src/app.tb
    module app
    import tool Fetch, Cached, Count from lib

    skill Load
        takes id as Int, spare as Int
        gives Text
        uses Fetch
        uses Cached
        uses Count
        do
            bind key as Int = 1
            Fetch
            Count
            bind late as Int = 2
        on failure provider
            fallback Cached
    # file: src/lib.tb
    module lib
    tool Fetch
        takes id as Int
        gives Text
    tool Cached
        takes key as Int
        gives Text
    tool Count
        takes limit as Int
        gives Text
"""


@pytest.mark.parametrize(
    ("cursor", "name", "reason"),
    [
        ("takes i$0d as Int,", "other", "At src/app.tb:12, `Fetch` is given `id` only because"),
        ("takes i$0d as Int\n", "other", "At src/app.tb:12, `Fetch` is given `id` only because"),
        ("takes i$0d as Int\n", "spare", "At src/app.tb:12, `Fetch` is given `id` only because"),
        ("bind k$0ey", "other", "At src/app.tb:16, `Cached` is given `key` only because"),
        ("takes k$0ey", "other", "At src/app.tb:16, `Cached` is given `key` only because"),
        ("spa$0re", "limit", "At src/app.tb:13, `Count` takes its arguments by name, so it would start"),
        ("lim$0it", "spare", "At src/app.tb:13, `Count` takes its arguments by name, so it would start"),
    ],
)
def test_a_link_by_name_is_neither_broken_nor_made(cursor, name, reason):
    assert refusal(cursor, name, BY_NAME).startswith(reason)


def test_a_local_that_is_declared_after_the_call_makes_no_link():
    assert renamed("la$0te", "limit", BY_NAME) == ["app.tb: bind limit as Int = 2"]


def test_a_link_survives_if_both_its_ends_are_renamed():
    fixture = "function Again\n    takes n as Int\n    gives Int\n    do\n        Again\n        give n"
    assert renamed("takes $0n", "m", fixture) == ["app.tb: takes m as Int", "app.tb: give m"]


WITH_PACKAGE = """
    # file: src/shop/app.tb
    module shop.app
    import agent Helper from kit.agents
    strategy Run
        uses Helper
        do
            Helper
    # file: touba.project.json
    {"packages": [{"name": "kit"}]}
    # file: packages/kit/touba.package.json
    {"exports": ["agent:kit.agents/Helper"]}
    # file: packages/kit/src/kit/agents.tb
    module kit.agents
    agent Helper
        responsibility "Helps."
        callable_by strategy shop.app.Run
"""


@pytest.mark.parametrize(
    "cursor", ["uses Hel$0per", "agent Hel$0per\n", "from kit.ag$0ents", "agents/Hel$0per"]
)
def test_what_a_package_declares(cursor):
    assert "is declared in the package `kit`" in refusal(cursor, "Aide", WITH_PACKAGE)


def test_what_a_package_names():
    assert refusal("strategy R$0un", "Start", WITH_PACKAGE).startswith("The package `kit` names `Run`")


@pytest.mark.parametrize(
    "shared",
    [
        "# file: src/lib.tb\nmodule lib\nagent A\n    callable_by strategy app.Run\n",
        '# file: touba.project.json\n{"entry": "strategy:app/Run"}\n',
    ],
)
@pytest.mark.parametrize("within", ["src/one.tb", "src/two.tb"])
def test_a_ref_that_stands_for_two_declarations(shared, within):
    twin = "module app\nimport agent A from lib\nstrategy Run\n"
    fixture = f"# file: src/one.tb\n{twin}# file: src/two.tb\n{twin}{shared}"
    assert refusal("R$0un", "Start", fixture, within).endswith("refers to both.")


@pytest.mark.parametrize(
    ("cursor", "old", "new", "place"),
    [
        ("into se$0nt", "        Clerk\n", "        print(sent)\n", "app.tb:15"),
        ("into se$0nt", "give sent.address.city", 'give "to ++ sent', "app.tb:16"),
        ("tool Sh$0ip\n", "uses Ship", "use Ship", "app.tb:9"),
        ("tool Sh$0ip\n", "import tool Ship from", "import Ship from", "app.tb:3"),
        ("takes par$0cel", "with parcel as", "wth parcel as", "app.tb:13"),
        ("takes par$0cel", "Ship from", "Ship form", "app.tb:13"),
        ("takes par$0cel", " from shop.orders", " form shop.orders", "app.tb:13"),
        ("ci$0ty is", "give sent.", "give snet.", "app.tb:16"),
        ("ci$0ty is", "give sent.address.city", 'give record Adress { city as "" }', "app.tb:16"),
        ("strategy R$0un", "callable_by strategy", "callableby strategy", "staff.tb:6"),
        ("module shop.st$0aff", "Clerk from", "Clerk form", "app.tb:4"),
        ("takes par$0cel", '"input": {', '"input" ', "touba.manifest.json:10"),
    ],
)
def test_an_error_that_may_hide_a_use(cursor, old, new, place):
    name = "shop.other" if "module" in cursor else "Other" if cursor.split()[1][0].isupper() else "other"
    reason = refusal(cursor, name, SHOP.replace(old, new))
    assert reason.startswith("An error hides what")
    assert place in reason


def test_a_file_that_is_too_large_to_check():
    fixture = SHOP + "# file: src/shop/big.tb\nimport tool Ship from shop.orders\n#" + "x" * MAX_CHARACTERS
    assert refusal("uses Sh$0ip", "Send", fixture).startswith("src/shop/big.tb is too large to be checked")


def test_a_project_that_is_too_large_to_search(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "MAX_FOLDERS", 2)
    entry, snapshot = write_files(tmp_path, SHOP), Workspace().snapshot
    with pytest.raises(RenameError, match="too many folders"):
        prepare_rename(snapshot, FileOffset(entry, entry.read_text().index("Run")))
    assert prepare_rename(snapshot, FileOffset(entry, entry.read_text().index("sent"))).name == "sent"
