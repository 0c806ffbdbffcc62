"""Damages a journal."""

import sqlite3
from contextlib import closing


def spoil_options(root, run_id):
    with closing(sqlite3.connect(root / f".touba/state/runs/{run_id}.sqlite")) as journal, journal:
        journal.execute(
            "UPDATE facts SET json = json_set(json, '$.options.limits', 3, '$.options.manifest', 4)"
            " WHERE name = 'progress'"
        )
