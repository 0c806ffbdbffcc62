from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.dap.client")

from tests.dap.client import Client  # noqa: E402
from tests.lsp.bank import SOURCE, Bank  # noqa: E402

_MORE = """
skill Settle
    takes amount as Int
    gives Text
    uses Quote
    uses Send
    do
        Quote
            with cents as amount
            into quoted
        human.approve
            with context as amount
            into signed
            on rejected
                give "kept"
        Send
            with cents as amount
            into sent
        give sent

strategy SettleAll
    takes amounts as List of Int
    gives List of Text
    uses Settle
    do
        parallel Settle
            each one in amounts
            with amount as one
            max_concurrency 2
            max_items 9
            into receipts
        give receipts

strategy SendAll
    takes amounts as List of Int
    gives List of Text
    uses Send
    do
        bind count as Int = sum([1 for amount in amounts])
        parallel Send
            each one in amounts
            with cents as one
            max_concurrency 2
            max_items 9
            into references
        give references

strategy Hurry
    takes ms as Int
    gives Text
    do
        human.approve
            with context as ms
            with timeout_ms as ms
            into signed
            on expired
                give "too late"
        give "in time"

strategy AskEach
    takes amounts as List of Int
    gives Text
    uses Send
    do
        for amount in amounts
            ask
                with prompt as "Pay " ++ text(amount) ++ "?"
                into said
            if said == "yes"
                Send
                    with cents as amount
                    into paid
        give "asked"

function Echo
    takes said as Text
    gives Int
    do
        bind both as List of Text = [said, "a " ++ said]
        give 1
"""


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def client(*command, **abilities):
            stack.callback((made := Client(*command, **abilities)).close)
            return made

        yield client


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def bank(tmp_path):
    made = Bank(tmp_path / "banque d'été")
    made.source.write_text(SOURCE + _MORE)
    return made
