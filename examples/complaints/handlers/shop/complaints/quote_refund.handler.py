"""A handler is one typed function. `touba handler generate` writes `touba_tools` from the program's tools."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from touba_tools import QuoteRefund, Refund

PAID_CENTS = {"1001": 4500, "1002": 25000}


def handle(call: QuoteRefund, order_id: str) -> Refund:
    if order_id not in PAID_CENTS:
        return Refund(cents=0, reason="There is no such order.")
    return Refund(cents=PAID_CENTS[order_id], reason="This is the price of the order.")


if __name__ == "__main__":
    QuoteRefund.serve(handle)
