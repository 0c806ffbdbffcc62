"""A handler that does what the file `<tool's name>.plan` beside its log says, and logs each request."""

import json
import os
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
line = sys.stdin.read()
request = json.loads(line)
with open(folder / "requests.log", "a") as log:
    log.write(json.dumps({"request": request, "environment": dict(os.environ), "at": time.time()}) + "\n")

reply = {"ok": True, "value": "done"}
if effect := request.get("effect"):
    reply["effect_receipt"] = {key: effect[key] for key in ("effect_id", "request_digest")} | {
        "outcome": "applied"
    }
plan = folder / f"{request['tool_ref'].rpartition('/')[2]}.plan"
if plan.exists():
    exec(plan.read_text(), {**globals(), **request["arguments"]})
print(json.dumps(reply))
