from touba_core.ide.running.wording import question_of


def test_a_long_text_does_not_hide_the_amount_of_an_approval():
    context = {"values": {"value:refund": {"reason": "a" * 5000, "cents": 90000}}}
    asked = question_of({"kind": "approval", "prompt": "Approve?", "context": context})
    assert asked.endswith('a… (4,900 more characters)", "cents": 90000}}.')
