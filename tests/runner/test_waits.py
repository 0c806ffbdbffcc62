from touba_core.runner.waits import question_of
from touba_core.runtime.outcome import WaitOf


def test_a_long_text_does_not_hide_the_amount_of_an_approval():
    context = {"values": {"value:refund": {"reason": "a" * 5000, "cents": 90000}}}
    asked = question_of(WaitOf("id", "approval", "ref", "Approve?", context, {}, None, None))
    assert asked.endswith('a… (4,900 more characters)", "cents": 90000}}.')
