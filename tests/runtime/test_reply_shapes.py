"""A reply of the wrong shape names the field, and never shows a value."""

import pytest

from tests.runtime.bench import SECRET, WRITE

PROGRAM = """
    type Line
        cents is Int
    tool Pay
        gives List of Line
        requires secret_read
        secrets KEY
    """


def paid(bench, plan):
    project = bench(PROGRAM)
    project.binding("Pay")["effect_contract"] = WRITE
    project.plan(
        "Pay", f"reply['value'] = []; receipt = reply['effect_receipt']; key = os.environ['KEY']\n{plan}"
    )
    return project.run({}, entry="tool:app/Pay")


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ("print([]); sys.exit()", "`reply` must be an object, and is an array."),
        ("sys.exit()", "The handler ended with status 0 and wrote no reply."),
        ("del reply['ok']", "`reply` lacks `ok`."),
        ("reply['ok'] = key", "`reply.ok` must be `true` or `false`, and is a string."),
        ("del reply['value']", "`reply` lacks `value`."),
        ("del reply['effect_receipt']", "`reply` lacks `effect_receipt`."),
        ("reply['effect_receipt'] = None", "`reply.effect_receipt` must be an object, and is null."),
        ("reply['receipt'] = 1", ", and has `receipt`."),
        ("receipt['x' * 35 + key] = 1", "`reply.effect_receipt` may hold only `effect_id`, "),
        ("del receipt['outcome']", "`reply.effect_receipt` lacks `outcome`."),
        ("receipt['outcome'] = key", '`reply.effect_receipt.outcome` must be `"applied"`, '),
        ("receipt['request_digest'] = key", "must be a copy of the request's `effect.request_digest`."),
        (
            "receipt['receipt_ref'] = 7",
            "`reply.effect_receipt.receipt_ref` must be a text, and is an integer.",
        ),
        ("receipt['receipt_ref'] = 'x' * 513", "receipt_ref` must have a length of at most 512."),
        ("receipt['receipt_digest'] = key", "`reply.effect_receipt.receipt_digest` must be `sha256:` and "),
        ("reply['ok'] = False; del reply['value'], receipt['outcome']", "effect_receipt` lacks `outcome`."),
        ("reply['value'] = [{'cents': key}]", "`value[0].cents` must be of type `Int`, and is a string."),
    ],
)
def test_the_message_names_the_field(bench, plan, words):
    seen = paid(bench, plan)
    assert words in seen.failure.message
    assert SECRET[:5] not in seen.failure.message


def test_null_stands_for_an_optional_key_of_the_receipt_that_is_left_out(bench):
    assert paid(bench, "receipt.update(receipt_ref=None, receipt_digest=None)").reason == "completed"
