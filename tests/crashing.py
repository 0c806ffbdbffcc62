"""A handler for the bank's tools that crashes, with a message that no file holds."""

MESSAGE = "Private4711"
LINE = 3
_HANDLER = """def price():
    key = open(".env").read()[4:].strip()
    raise LookupError("Private" + "4711 \\x1b[31m[x](command:y) ##[error] " + key)

price()
"""


def plant_crash(bank):
    (handler := bank.root / "handler.py").write_text(_HANDLER)
    return handler
