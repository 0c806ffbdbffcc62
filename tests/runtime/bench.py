"""A project on the disk to run programs in, with real handler processes."""

import asyncio
import json
import sys
from functools import cache
from pathlib import Path

import jsonschema

from tests.support import compiled, project
from touba_core.manifest.base_models import RunLimits
from touba_core.runtime import runs
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.state.store import Store

HANDLER = Path(__file__).with_name("handler.py")
CORPUS = Path(__file__).parents[3] / "shared/corpus/runtime"
SECRET = "s3cr3t-planted-é"
WRITE = {"kind": "external_write", "retry_mode": "none"}

_CONTROLS = set(Controls.__dataclass_fields__)


class Bench:
    """It starts with a manifest that grants all that the program needs. Tests then take away."""

    def __init__(self, folder, source):
        self.folder, self.store = folder, Store(folder)
        written = project(source)
        assert [f"{written.show(error.span)} {error.message}" for error in written.program.errors] == []
        self.air = compiled(source)
        declared = self.air["definitions"]
        handles = sorted(
            {handle for tool in declared["tools"] for handle in tool.get("required_secrets", ())}
        )
        self.manifest = {
            "manifest_version": "touba-manifest-v1",
            "bindings": {tool["id"]: self._binding(tool) for tool in declared["tools"]},
            "agent_secret_scopes": {agent["id"]: handles for agent in declared["agents"]},
            "triggers": {
                trigger["id"]: {"enabled": True, "source": {"kind": trigger["event"]["kind"]}}
                for trigger in declared.get("triggers", ())
            },
        }
        self.profile = {
            handle: {"source": "dotenv", "name": "KEY", "path": ".env"} for handle in handles or ["KEY"]
        }
        (folder / ".env").write_text(f"KEY={SECRET}\n", encoding="utf-8")

    def _binding(self, tool):
        return {
            "handler": {
                "kind": "process",
                "command": sys.executable,
                "args": ["-SE", str(HANDLER), str(self.folder)],
            },
            "grants": list(tool.get("required_capabilities", ())),
            "secrets": list(tool.get("required_secrets", ())),
            "memories": [
                {"ref": one["memory_ref"], "access": one["access"]} for one in tool.get("memory_accesses", ())
            ],
            "effect_contract": {"kind": "none"},
            "timeout_ms": 20_000,
            "max_payload_bytes": 100_000,
        }

    def binding(self, name):
        return self.manifest["bindings"][f"tool:app/{name}"]

    def definition(self, name):
        return next(one for array in self.air["definitions"].values() for one in array if one["name"] == name)

    def graph(self, name):
        return next(
            graph for graph in self.air["execution_graphs"] if graph["owner_ref"].endswith(f"/{name}")
        )

    def plan(self, name, code):
        """Python that runs in the handler. It sees the arguments by name, and may change `reply`."""
        (self.folder / f"{name}.plan").write_text(code)

    def module(self, name, code):
        (self.folder / name).write_text(code)
        return self.folder / name

    def save(self):
        """Writes the host's files, and returns the options that name them."""
        profile = {"secrets_version": "touba-secrets-v1", "secrets": self.profile}
        paths = {
            "manifest": self.folder / "touba.manifest.json",
            "secrets": self.folder / "touba.secrets.dev.json",
        }
        paths["manifest"].write_text(json.dumps(self.manifest))
        paths["secrets"].write_text(json.dumps(profile))
        return paths

    def starting(self, inputs=None, *, entry=None, event=None, run_id=None, **keys):
        """`keys` are those of `Options` and `Controls`."""
        controls, options = _split(keys)
        asked = runs.Start(json.dumps(self.air), entry, inputs, event, run_id=run_id)
        return runs.start(self.store, asked, Options(**self.save() | options), controls)

    def run(self, *arguments, **keys):
        return Seen(asyncio.run(self.starting(*arguments, **keys)))

    def resume(self, earlier, *answers, expected=None, **keys):
        """`answers` go to the waits in their order."""
        self.save()
        controls, changes = _split(
            {"answers": {wait.id: one for wait, one in zip(earlier.waits, answers, strict=False)}} | keys
        )
        return Seen(
            asyncio.run(runs.resume(self.store, earlier.run_id, controls, Options(**changes), expected))
        )

    def retry(self, earlier, outcomes=None, **keys):
        self.save()
        controls, changes = _split(keys)
        return Seen(
            asyncio.run(runs.retry(self.store, earlier.run_id, controls, Options(**changes), outcomes))
        )

    @property
    def log(self):
        path = self.folder / "requests.log"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    @property
    def started(self):
        """The names of the tools whose handlers have started."""
        return [entry["request"]["tool_ref"].rpartition("/")[2] for entry in self.log]


def _split(keys):
    if "limits" in keys:
        keys["limits"] = RunLimits(**keys["limits"])
    controls = Controls(**{key: value for key, value in keys.items() if key in _CONTROLS})
    return controls, {key: value for key, value in keys.items() if key not in _CONTROLS}


@cache
def _validator(name):
    return jsonschema.Draft202012Validator(json.loads((CORPUS / f"schemas/{name}.schema.json").read_bytes()))


class Seen:
    """An outcome, which must be well formed and hold no secret."""

    def __init__(self, outcome):
        self.outcome, self.events = outcome, outcome.result["trace"]["events"]
        self.value = outcome.result["result"]
        self.kinds = [event["kind"] for event in self.events]
        first = self.events[0]["sequence_index"]
        assert [event["sequence_index"] for event in self.events] == list(
            range(first, first + len(self.events))
        )
        assert self.kinds == ["admission_refused"] or (self.kinds[0], self.kinds[-1]) == (
            "run_started",
            "run_completed",
        )
        assert SECRET not in repr(outcome)
        result = json.loads(json.dumps(outcome.result, allow_nan=False))
        if CORPUS.is_dir() and len(self.events) < 200:
            _validator("touba-run-result-v1").validate(result)
            _validator("touba-trace-v1").validate(result["trace"])

    def __getattr__(self, name):
        return getattr(self.outcome, name)

    def payloads(self, kind):
        return [event["payload"] for event in self.events if event["kind"] == kind]

    @property
    def shown(self):
        return [message["text"] for message in self.outcome.result["messages"]]
