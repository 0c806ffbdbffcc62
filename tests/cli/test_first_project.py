"""A newcomer's way from an empty folder to a payment, in the six commands of `docs/guides/projects.md`."""

import re
import subprocess

from tests.cli.command import SCRIPTS
from touba_core.cli.explain.manual import pages

PROGRAM = """\
module ap.invoices

type Invoice
    supplier is Text
    cents is Int min 1

tool FindInvoice
    takes number as Text
    gives Invoice

tool PastInvoices
    description "Lists the amounts that a supplier has billed before."
    takes supplier as Text
    gives List of Int
    requires network

tool Pay
    takes invoice as Invoice
    gives Text
    requires network, secret_read
    secrets BANK_KEY

agent Clerk
    responsibility "Say whether the invoice is in line with the supplier's earlier ones."
    takes invoice as Invoice
    gives Boolean
    uses PastInvoices
    callable_by strategy Settle

strategy Settle
    takes number as Text
    gives Text
    uses FindInvoice
    uses Clerk
    uses Pay
    do
        FindInvoice
            with number as number
            into invoice
        Clerk
            with invoice as invoice
            into is_usual
        if not is_usual
            give "Held."
        human.approve
            with context as invoice
            into _approval
        Pay
            with invoice as invoice
            into payment
        show
            with message as f"Paid as {payment}."
        give payment
"""
PROVIDER = """\
def decide(request):
    invoice, seen = request["inputs"]["invoice"], request["observations"]
    if not seen:
        return {"target_ref": request["capability_refs"][0], "arguments": {"supplier": invoice["supplier"]}}
    return {"action": "answer_directly", "result": invoice["cents"] <= 2 * max(seen[0]["value"])}
"""
SECRET = "key-of-the-bank"
CRASH = 'return {"ACME": [400, 450]}[supplier]'


def write_handler(path, *lines):
    """Replaces the body of a stub, and takes off the mark that says it is one."""
    head, _, rest = path.read_text().partition("def handle")
    signature = rest.partition("\n")[0]
    tail = rest[rest.index("\n\n\nif __name__") :].replace(", stub=True", "")
    path.write_text(f"{head}def handle{signature}" + "".join(f"\n    {line}" for line in lines) + tail)


def test_three_tools_a_secret_an_agent_an_approval_and_a_crash_take_six_commands(tmp_path):
    root, typed, said = tmp_path / "my büro", [], []
    handlers, paid = root / "handlers/ap/invoices", root / "paid.txt"
    root.mkdir()

    def touba(*arguments, code=0, input=""):
        typed.append(arguments[0])
        done = subprocess.run(
            [SCRIPTS / "touba", *arguments], cwd=root, input=input, capture_output=True, text=True
        )
        said.append(done.stdout + done.stderr)
        assert done.returncode == code, said[-1]
        return said[-1]

    def offered(pattern):
        return re.search(rf"(?m)^\s*touba ({pattern})$", said[-1])[1].split()

    touba("init", "--language", "python")
    (root / "src/ap").mkdir()
    (root / "src/ap/invoices.tb").write_text(PROGRAM)
    (root / "provider.py").write_text(PROVIDER)
    settings = root / "touba.settings.json"
    settings.write_text(settings.read_text().replace("{", '{"provider": "provider.py",', 1))

    touba("bind", "--read-only", "FindInvoice,PastInvoices", "--writes", "Pay", "--yes")
    write_handler(handlers / "find_invoice.handler.py", 'return Invoice(supplier="Acme", cents=500)')
    write_handler(past := handlers / "past_invoices.handler.py", CRASH)
    write_handler(
        handlers / "pay.handler.py",
        'with open("paid.txt", "a") as bank:',
        "    print(call.secrets.BANK_KEY, invoice.supplier, invoice.cents, file=bank)",
        'return "payment-1"',
    )
    touba("secret", "set", "BANK_KEY", "--value-stdin", input=f"{SECRET}\n")

    crashed = touba("run", "--inputs-json", '{"number": "7"}', code=1)
    line = past.read_text().splitlines().index(f"    {CRASH}") + 1
    assert f"handlers/ap/invoices/past_invoices.handler.py:{line}" in crashed
    assert "KeyError: 'Acme'" in crashed

    past.write_text(past.read_text().replace("[supplier]", "[supplier.upper()]"))
    assert '{"supplier": "Acme", "cents": 500}' in touba(*offered(r"retry \S+"), code=3)
    assert not paid.exists()

    assert "Paid as payment-1." in touba(*offered(r"resume \S+ --approve 1"))
    assert paid.read_text() == f"{SECRET} Acme 500\n"
    assert SECRET not in "".join(said)
    page = pages()["projects"].text
    steps = page.partition("\n## ")[0]
    assert typed == re.findall(r"(?m)^touba (\w+)", steps)
    assert len(typed) == 6
