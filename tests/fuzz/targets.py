"""What can be fuzzed."""

import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.fuzz import air_target, formatter_target, json_target, parser_target

# Each takes a scratch folder.
TARGETS = {
    "parser": parser_target.target,
    "formatter": formatter_target.target,
    "air": air_target.target,
    "json": json_target.target,
}


@contextmanager
def opened(name):
    limit = sys.getrecursionlimit()
    with tempfile.TemporaryDirectory(prefix="touba-fuzz-") as folder:
        target = TARGETS[name](Path(folder).resolve())

        def check_with_the_usual_stack(case):
            # A run raises the limit for good, which would hide an overflow in the cases after it.
            sys.setrecursionlimit(limit)
            return target.check(case)

        try:
            yield target._replace(check=check_with_the_usual_stack)
        finally:
            sys.setrecursionlimit(limit)
