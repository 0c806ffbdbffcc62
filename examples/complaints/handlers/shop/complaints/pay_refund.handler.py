"""An external write. A table in `.touba/payments.sqlite` stands in for a payment service."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from touba_tools import NotApplied, PayRefund


def handle(call: PayRefund, order_id: str, cents: int) -> str:
    if not call.secrets.PAYMENTS_KEY.startswith("pretend-"):
        # Raise `NotApplied` only when it is certain that no money has moved.
        raise NotApplied("PaymentRefused", "The payment service refused the request.")
    # A run that is resumed after a crash sends the same effect id again, and the service pays once for each.
    key = call.effect_id
    Path(".touba").mkdir(exist_ok=True)
    with closing(sqlite3.connect(".touba/payments.sqlite")) as service, service:
        service.execute("CREATE TABLE IF NOT EXISTS payments (key TEXT UNIQUE, order_id TEXT, cents INTEGER)")
        service.execute("INSERT OR IGNORE INTO payments VALUES (?, ?, ?)", (key, order_id, cents))
        (number,) = service.execute("SELECT rowid FROM payments WHERE key = ?", (key,)).fetchone()
    return f"payment-{number}"


if __name__ == "__main__":
    PayRefund.serve(handle)
