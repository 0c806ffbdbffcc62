"""The process that reviews programs. Its argument is the descriptor of a socket to the server."""

from __future__ import annotations

import os
import pickle
import socket
import sys
import threading
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from touba_core.ide.authority.reviewer import Reviewer


def _listen(server: socket.socket, questions: SimpleQueue[tuple[str, Any]]) -> None:
    """In a thread, so that the process ends with the server even in the middle of a review."""
    with suppress(Exception), server.makefile("rb") as stream:
        while True:
            questions.put(pickle.load(stream))
    os._exit(0)


def main() -> None:
    server, reviewer = socket.socket(fileno=int(sys.argv[1])), Reviewer()
    questions: SimpleQueue[tuple[str, Any]] = SimpleQueue()
    threading.Thread(target=_listen, args=(server, questions), daemon=True).start()
    while True:
        method, arguments = questions.get()
        try:
            answer = pickle.dumps(getattr(reviewer, method)(*arguments))
        except Exception:
            answer = pickle.dumps(RuntimeError(traceback.format_exc()))
        server.sendall(b"%d\n%b" % (len(answer), answer))


if __name__ == "__main__":
    main()
