"""A marketplace's back office: a valid program of over 70 declarations, most of them in the entry."""

from pathlib import Path
from string import Template

_CASES = """\
module market.cases

enum Verdict
    settle
    escalate
    dismiss

type Case
    id is Text length 1..40
    customer_id is Text
    message is Text length 1..2000
    cents is Int min 0

type Proposal
    verdict is Verdict
    reply is Text
    cents is Int min 0
    confidence is Float min 0 max 1

function IsDoubtful
    description "Tells whether a person should read a proposal first."
    takes proposal as Proposal
    gives Boolean
    do
        give proposal.confidence < 0.8

function FormatCents
    takes cents as Int
    gives Text
    do
        bind whole as Text = text(cents // 100)
        if cents % 100 < 10
            give f"{whole}.0{text(cents % 100)} €"
        give f"{whole}.{text(cents % 100)} €"
"""

_PLATFORM = """\
module market.platform

memory Customers
memory Ledger

tool FindCustomer
    description "Gives a customer's address."
    takes customer_id as Text
    gives Optional of Text
    requires memory_read
    uses memory Customers read

tool SendEmail
    description "Sends one email."
    takes address as Text, body as Text
    gives Boolean
    requires network, external_api

tool SendLetter
    description "Prints and posts a letter."
    takes customer_id as Text, body as Text
    gives Boolean
    requires network

tool SearchPolicies
    description "Finds the company's rules on a subject."
    takes words as Text
    gives List of Text
    requires network_local

tool MoveMoney
    description "Pays a customer and books it."
    takes customer_id as Text, cents as Int
    gives Text
    requires network, external_api, secret_read, memory_write
    secrets BANK_KEY
    uses memory Ledger write
    human.approve
        with role as "treasurer"

skill NotifyCustomer
    description "Writes to a customer by email, or else by post."
    takes customer_id as Text, body as Text
    gives Boolean
    uses FindCustomer
    uses SendEmail
    uses SendLetter
    memory Customers read
    do
        FindCustomer
            with customer_id as customer_id
            into found
        if present found as address
            SendEmail
                with address as address
                with body as body
                into sent
            give sent
        give false
    on failure handler
        fallback SendLetter
"""

_HEAD = """\
# The back office of a marketplace. Each area has an agent that proposes, and a strategy that decides.
module market.office

import type Case, Proposal, Verdict from market.cases
import function FormatCents, IsDoubtful from market.cases
import memory Customers, Ledger from market.platform
import tool MoveMoney, SearchPolicies from market.platform
import skill NotifyCustomer from market.platform

limits run
    max_tool_calls as 200

define AutomaticLimitCents as Int = 5000
"""

_AREA = Template("""
memory ${Thing}Records

tool Find${Thing}
    description "Reads the history of one ${thing}."
    takes id as Text
    gives Text
    requires memory_read
    uses memory ${Thing}Records read

tool Close${Thing}
    description "Marks one ${thing} as dealt with."
    takes id as Text
    gives Boolean
    requires memory_write
    uses memory ${Thing}Records write

agent ${Agent}
    description "Proposes what to do about one ${thing}."
    responsibility "Read the ${thing} and the rules, and propose a verdict."
    takes report as Case
    gives Proposal
    uses Find${Thing}
    uses SearchPolicies
    memory ${Thing}Records read
    callable_by strategy Handle${Thing}

strategy Handle${Thing}
    description "Acts on one ${thing} and gives the reply."
    takes report as Case
    gives Text
    uses ${Agent}
    uses Settle${Thing}
    uses NotifyCustomer
    memory ${Thing}Records read
    memory ${Thing}Records write
    memory Customers read
    do
        ${Agent}
            with report as report
            into proposal
        IsDoubtful
            with proposal as proposal
            into is_doubtful
        if is_doubtful
            human.review
                with context as proposal
                with role as "${thing}_lead"
                into _review
                on rejected
                    give "A member of our team will write to you."
        match proposal.verdict
            case Verdict.settle
                Settle${Thing}
                    with report as copy report { cents as proposal.cents }
                    into outcome
                NotifyCustomer
                    with customer_id as report.customer_id
                    with body as outcome
                give outcome
            case Verdict.escalate
                ask
                    with prompt as f"How should we answer {report.id}?"
                    into answer
                give answer
            case Verdict.dismiss
                give proposal.reply

trigger ${Thing}Reported
    on request POST "/${thing}"
    runs strategy Handle${Thing}
    with report as payload.report
    limits
        max_runs_per_day as 500
        timeout_ms as 90000000
""")

_PAYING = Template("""
skill Settle${Thing}
    description "Pays for one ${thing}, after a sign-off if the sum is large."
    takes report as Case
    gives Text
    uses MoveMoney
    uses Close${Thing}
    memory Ledger write
    memory ${Thing}Records write
    do
        if report.cents > AutomaticLimitCents
            human.approve
                with context as report
                with role as "controller"
                with timeout_ms as 86400000
                into _approval
                on rejected
                    give "Declined."
                on expired
                    give "Nobody decided within a day."
        MoveMoney
            with customer_id as report.customer_id
            with cents as report.cents
            into receipt
        Close${Thing}
            with id as report.id
        FormatCents
            with cents as report.cents
            into amount
        give f"We have paid {amount} as {receipt}."
""")

_CLOSING = Template("""
skill Settle${Thing}
    description "Closes one ${thing}."
    takes report as Case
    gives Text
    uses Close${Thing}
    memory ${Thing}Records write
    do
        Close${Thing}
            with id as report.id
            into is_closed
        if not is_closed
            give "It was closed already."
        give "Done. Merci, ありがとう 🙂"
    on failure handler
        stop
""")

_NIGHTLY = """
tool ListOverdue
    description "Lists the cases that have waited for over a week."
    gives List of Case
    requires memory_read
    uses memory Ledger read

strategy ChaseOverdue
    description "Apologises for each overdue case, and takes the refunds up again."
    gives Int
    uses ListOverdue
    uses NotifyCustomer
    uses HandleRefund
    memory Ledger read
    memory Customers read
    do
        ListOverdue
            into overdue
        parallel NotifyCustomer
            each late in overdue
            with customer_id as late.customer_id
            with body as "We are sorry for the delay."
            max_concurrency 4
            max_items 50
            into _sent
        for report in overdue
            if report.cents > 0
                HandleRefund
                    with report as report
                    into reply
                show
                    with message as reply
        give sum([late.cents for late in overdue])

trigger Nightly
    on schedule "every 1d"
    runs strategy ChaseOverdue
    limits
        max_runs_per_day as 1
        timeout_ms as 28800000
"""

_AREAS = (
    ("Refund", "RefundAdviser", _PAYING),
    ("Chargeback", "DisputeAnalyst", _PAYING),
    ("Shipment", "ParcelTracer", _CLOSING),
    ("Warranty", "WarrantyAssessor", _PAYING),
    ("Listing", "ListingModerator", _CLOSING),
    ("Fraud", "FraudInvestigator", _CLOSING),
    ("Subscription", "RetentionAdviser", _PAYING),
    ("Review", "ReviewModerator", _CLOSING),
)


def write_large_project(folder) -> Path:
    """Gives the entry, `src/market/office.tb`."""
    areas = [
        template.substitute(Thing=thing, thing=thing.lower(), Agent=agent)
        for thing, agent, settling in _AREAS
        for template in (_AREA, settling)
    ]
    sources = Path(folder) / "src/market"
    sources.mkdir(parents=True, exist_ok=True)
    modules = {"cases": _CASES, "platform": _PLATFORM, "office": "".join([_HEAD, *areas, _NIGHTLY])}
    for name, text in modules.items():
        (sources / f"{name}.tb").write_text(text, encoding="utf-8")
    return sources / "office.tb"
