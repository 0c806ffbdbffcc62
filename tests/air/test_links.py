from tests.air.documents import loaded, valid
from touba_core.air.links import reached_from
from touba_core.air.traversal import reachable
from touba_core.base.refs import name_of


def reached(document, name):
    declared = (one for array in document["definitions"].values() for one in array)
    entry = next(one["id"] for one in declared if one["name"] == name)
    return [name_of(ref) for ref in reached_from(loaded(document).document, entry)]


def test_a_search_meets_each_once_and_the_nearest_first():
    successors = {"a": "bc", "b": "da", "c": "d", "d": "", "e": "a"}
    assert reachable("a", successors.__getitem__) == list("abcd")


def test_an_agent_reaches_all_that_it_uses():
    document = valid()
    document["definitions"]["agents"][0]["uses"] = [document["definitions"]["skills"][0]["id"]]
    assert reached(document, "Clerk")[:5] == ["Clerk", "Send", "Heavier", "Ship", "Hold"]


def test_a_body_reaches_only_what_its_statements_call():
    document = valid()
    before = reached(document, "Send")
    document["definitions"]["skills"][0]["uses"].append(document["definitions"]["agents"][0]["id"])
    assert reached(document, "Send") == before
    assert "Clerk" not in before


def test_a_trigger_reaches_through_its_strategy():
    document = valid()
    (trigger,) = document["definitions"]["triggers"]
    assert reached(document, trigger["name"])[1:] == reached(document, name_of(trigger["target_ref"]))


def test_an_unknown_entry_reaches_nothing():
    assert reached_from(loaded(valid()).document, "skill:no/Such") == []
