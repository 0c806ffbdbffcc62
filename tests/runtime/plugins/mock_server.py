"""A model's server on localhost, which gives the replies that a test has queued."""

import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, finish_reason="stop"):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text}}
    return 200, {"id": "1", "object": "chat.completion", "created": 1, "model": "tiny", "choices": [choice]}


def deciding(**decision):
    return completion(json.dumps({"decision": decision}))


def response(*messages):
    """A reply of OpenAI's Responses API. Each message is its `phase` and its text."""
    output = [
        {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "phase": phase,
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }
        for number, (phase, text) in enumerate(messages)
    ]
    facts = {"id": "resp_1", "object": "response", "created_at": 1, "model": "tiny", "status": "completed"}
    return 200, facts | {"output": output, "parallel_tool_calls": False, "tool_choice": "auto", "tools": []}


def failing(status, message="No.", headers=None, **fields):
    """An error as OpenAI and Anthropic write one."""
    return status, {"error": {"message": message, **fields}}, "application/json", headers or {}


def anthropic_message(text):
    """The library always asks Anthropic for a stream."""
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "tiny", "content": []}
    events = {
        "message_start": {"message": message | {"usage": usage}},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": text}},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": "end_turn"}, "usage": usage},
        "message_stop": {},
    }
    lines = (f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n" for kind, data in events.items())
    return 200, "".join(lines).encode(), "text/event-stream"


class MockServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Each is a status and a body, and may have a content type and headers. None is never answered.
        self.replies = []
        self.description = 404, {"error": {"message": "File Not Found", "type": "not_found_error"}}
        self.paths, self.bodies, self.keys = [], [], []
        self.client_has_left = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@contextmanager
def serving(monkeypatch):
    """Starts a server, and points every provider at it, in this process and in those that it starts."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "OLLAMA_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with MockServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server


def counted(reply, sent, received):
    """A completion, with the tokens that it used."""
    usage = {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}
    return reply[0], reply[1] | {"usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._reply(*self.server.description)

    def do_POST(self):
        self.server.paths.append(self.path)
        self.server.keys.append(self.headers["Authorization"])
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if reply := self.server.replies.pop(0):
            self._reply(*reply)
        else:
            self.rfile.read()
            self.server.client_has_left.set()

    def _reply(self, status, body, content_type="application/json", headers=None):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass
