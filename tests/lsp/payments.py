"""A project whose approval starts one cent too late for one of its rules."""

from tests.support import write_files

SOURCE, RULES = "src/payments.tb", "touba.rules.json"
BROKEN, KEPT = "From 5,000.00 a controller signs", "What is signed is what is paid"

PROGRAM = """module payments

tool Pay
    takes iban as Text, cents as Int
    gives Text

strategy PayInvoice
    takes iban as Text, cents as Int
    gives Text
    uses Pay
    do
        if cents > 500000
            human.approve
                with context as f"Pay {text(cents)} cents to {iban}"
                with role as "controller"
                into _signed
        Pay
            with iban as iban
            with cents as cents
            into receipt
        give receipt
"""
RULES_TEXT = """{"rules_version": "touba-rules-v1", "rules": [
  {"name": "From 5,000.00 a controller signs",
   "tool": "tool:payments/Pay", "when": "cents >= 500000", "role": "controller", "approvals": 1},
  {"name": "What is signed is what is paid",
   "tool": "tool:payments/Pay", "when": "cents > 500000", "shown": ["iban", "cents"]}
]}
"""
CALL_LINE = PROGRAM.split("\n").index("        Pay") + 1


def write(root):
    write_files(root, f"# file: {SOURCE}\n{PROGRAM}# file: {RULES}\n{RULES_TEXT}")
    return root
