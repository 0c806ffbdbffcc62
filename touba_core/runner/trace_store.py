"""The database of `--trace-store`, which gets one row for each trace."""

from __future__ import annotations

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from touba_core.runner.errors import InputError
from touba_core.runner.types import Object
from touba_core.runtime.state.databases import connect

# The reference's SDKs name the file, so it may already hold that toolchain's tables.
_TABLE = "CREATE TABLE IF NOT EXISTS touba_lsp_traces_v1 (run_id TEXT NOT NULL, trace TEXT NOT NULL)"
_LOCK_TIMEOUT_SECONDS = 30


def store_trace(path: Path, trace: Object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    try:
        with closing(connect(path, timeout=_LOCK_TIMEOUT_SECONDS)) as database, database:
            database.execute(_TABLE)
            row = trace["run"]["run_id"], json.dumps(trace)
            database.execute("INSERT INTO touba_lsp_traces_v1 VALUES (?, ?)", row)
    except sqlite3.Error as error:
        raise InputError(str(error)) from error
