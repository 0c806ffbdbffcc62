"""An external write. A table in `.touba/payments.sqlite` stands in for a payment service."""

import json
import os
import sqlite3
import sys
from contextlib import closing


def pay(api_key: str, idempotency_key: str, order_id: str, cents: int) -> str:
    """Like a real service, it pays once for each idempotency key, however often it is asked."""
    if not api_key.startswith("pretend-"):
        raise PermissionError
    os.makedirs(".touba", exist_ok=True)
    with closing(sqlite3.connect(".touba/payments.sqlite")) as service, service:
        service.execute("CREATE TABLE IF NOT EXISTS payments (key TEXT UNIQUE, order_id TEXT, cents INTEGER)")
        service.execute("INSERT OR IGNORE INTO payments VALUES (?, ?, ?)", (idempotency_key, order_id, cents))
        (number,) = service.execute("SELECT rowid FROM payments WHERE key = ?", (idempotency_key,)).fetchone()
    return f"payment-{number}"


request = json.load(sys.stdin.buffer)
effect = request["effect"]
receipt = {"effect_id": effect["effect_id"], "request_digest": effect["request_digest"]}
try:
    # A run that is resumed after a crash sends the same effect id again.
    payment = pay(os.environ["PAYMENTS_KEY"], effect["effect_id"], **request["arguments"])
    reply = {"ok": True, "value": payment, "effect_receipt": {**receipt, "outcome": "applied"}}
except PermissionError:
    # Say `not_applied` only when it is certain that no money has moved.
    error = {"code": "PaymentRefused", "message": "The payment service refused the request."}
    reply = {"ok": False, "error": error, "effect_receipt": {**receipt, "outcome": "not_applied"}}
print(json.dumps(reply))
