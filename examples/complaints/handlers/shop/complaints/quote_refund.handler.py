"""A handler reads one JSON request from standard input, and prints one JSON reply."""

import json
import sys

PAID_CENTS = {"1001": 4500, "1002": 25000}

order_id = json.load(sys.stdin.buffer)["arguments"]["order_id"]
if order_id in PAID_CENTS:
    quote = {"cents": PAID_CENTS[order_id], "reason": "This is the price of the order."}
else:
    quote = {"cents": 0, "reason": "There is no such order."}
print(json.dumps({"ok": True, "value": quote}))
