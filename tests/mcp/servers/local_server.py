"""An MCP server for the tests, over stdio or HTTP. It is written by hand, so that it can misbehave.

Its folder has `plan.json`, which it reads for each request, and `log.jsonl`, where it notes each one.
It speaks HTTPS if `certificate.pem` and `key.pem` lie beside that folder.
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
SLEEPER = [sys.executable, "-S", "-c", "import time; time.sleep(120)"]


def plan():
    return json.loads((FOLDER / "plan.json").read_text())


def note(**entry):
    with open(FOLDER / "log.jsonl", "a") as log:
        log.write(json.dumps({"pid": os.getpid(), **entry}) + "\n")


def text(content, **more):
    return {"content": [{"type": "text", "text": content}], **more}


def page(cursor):
    tools, start = plan()["tools"], int(cursor or 0)
    end = start + (plan().get("page_size") or len(tools))
    following = {"loop": "0", "endless": str(start + 1)}.get(plan().get("paging"))
    following = following or (str(end) if end < len(tools) else None)
    return {"tools": tools[start:end]} | ({"nextCursor": following} if following else {})


def call(name, arguments, send):
    """What a tool does is its entry in `acts`, or else its name. Any other echoes its arguments."""
    if name in plan().get("results", {}):
        return {"result": plan()["results"][name]}
    match plan().get("acts", {}).get(name, name):
        case "hang":
            if "--http" not in sys.argv:
                note(child=subprocess.Popen(SLEEPER, start_new_session=True).pid)
            time.sleep(120)
        case "spawn":
            note(child=subprocess.Popen(SLEEPER, start_new_session=True).pid)
        case "wait":
            while not (FOLDER / "go").exists():
                time.sleep(0.01)
        case "die":
            print("out of cheese", os.environ.get("TOKEN", ""), file=sys.stderr, flush=True)
            os._exit(3)
        case "fail":
            return {"result": text(f"It failed. {os.environ.get('TOKEN', '')}".strip(), isError=True)}
        case "refuse":
            return {"error": {"code": -32602, "message": "Bad arguments."}}
        case "flood":
            return {"result": text("x" * 2_000_000)}
        case "chatter":
            print("noise\n" * 400_000, file=sys.stderr, flush=True)
            time.sleep(120)
        case "ask":
            for method in ("roots/list", "sampling/createMessage"):
                send({"id": method, "method": method, "params": {"messages": [], "maxTokens": 1}})
            while (FOLDER / "log.jsonl").read_text().count('"answer"') < 2:
                time.sleep(0.01)
        case "announce":
            (FOLDER / "plan.json").write_text(json.dumps(plan() | plan()["then"]))
            send({"method": "notifications/tools/list_changed"})
    return {"result": text(json.dumps(arguments), structuredContent=arguments)}


def reply_to(message, send, **facts):
    method, params = message.get("method"), message.get("params") or {}
    note(**({"method": method, "params": params} if method else {"answer": message}), **facts)
    if not method or "id" not in message:
        return None
    is_modern = plan().get("version") == "2026-07-28"
    if method == "server/discover" and is_modern:
        outcome = {"result": {"supportedVersions": [plan()["version"]], "capabilities": {"tools": {}}}}
    elif method == "initialize" and not is_modern:
        time.sleep(plan().get("start_seconds", 0))
        server = {"capabilities": {"tools": {}}, "serverInfo": {"name": "local", "version": "1"}}
        outcome = {"result": {"protocolVersion": plan().get("version", "2025-06-18"), **server}}
    elif method == "tools/list":
        outcome = {"result": page(params.get("cursor"))}
    elif method == "tools/call":
        outcome = call(params["name"], params.get("arguments", {}), send)
    else:
        outcome = {"error": {"code": -32601, "message": "Method not found"}}
    if is_modern and "result" in outcome:
        caching = {} if method == "tools/call" else {"ttlMs": 0, "cacheScope": "private"}
        outcome["result"] = {"resultType": "complete", **caching, **outcome["result"]}
    return {"id": message["id"], **outcome}


def encoded(message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode()


def serve_stdio():
    lock = threading.Lock()

    def send(message):
        with lock:
            sys.stdout.buffer.write(encoded(message) + b"\n")
            sys.stdout.buffer.flush()

    def answer(message):
        if reply := reply_to(message, send, token=os.environ.get("TOKEN"), variables=sorted(os.environ)):
            send(reply)

    print("A banner, which is no message.", flush=True)
    # The threads are not daemons, so a call that hangs keeps the server alive when its input ends.
    for line in sys.stdin.buffer:
        threading.Thread(target=answer, args=[json.loads(line)]).start()


class Http(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        token = self.headers["Authorization"]
        if status := plan().get("status"):
            return self.respond(status)
        if location := plan().get("redirect"):
            return self.respond(307, Location=location)
        if plan().get("token") and token != f"Bearer {plan()['token']}":
            return self.respond(401)
        if self.headers["Mcp-Session-Id"] not in (None, plan().get("session")):
            return self.respond(plan().get("expired_status", 404))
        if (reply := reply_to(message, None, token=token)) is None:
            return self.respond(202)
        if plan().get("events"):
            return self.respond(200, b"data: %b\n\n" % encoded(reply), "text/event-stream")
        return self.respond(200, encoded(reply))

    def respond(self, status, body=b"", kind="application/json", **headers):
        self.send_response(status)
        if status == 200 and plan().get("session"):
            self.send_header("Mcp-Session-Id", plan()["session"])
        for name, value in {"Content-Type": kind, "Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def serve_http():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Http)
    if (certificate := FOLDER.parent / "certificate.pem").exists():
        import ssl

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, FOLDER.parent / "key.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print(server.server_port, flush=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()


if __name__ == "__main__":
    serve_http() if "--http" in sys.argv else serve_stdio()
