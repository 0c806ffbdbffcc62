"""Generates JSON Schemas from the models, with a Markdown description of each key.

A schema may accept a file that the loader refuses, but never the reverse.
"""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from touba_core.air import model as air
from touba_core.air.loader.definitions import Root
from touba_core.manifest import model, project_files, rules_file, settings_file
from touba_core.manifest.base_models import Closed, RunLimits, portable
from touba_core.manifest.scaffolding import LANGUAGES, SDKS
from touba_core.manifest.validation import KEYS_REFUSED_IN_PLANS, MODELS

_VERSION = "The version of this file's format."
_UNUSED = "For the reference toolchain. touba-lsp does not use it."
_BINDING = {
    "handler": "The process that is started for each call of the tool.",
    "grants": "The capabilities that the handler is given. List each one that the tool `requires`.",
    "timeout_ms": "How long one call may take, in milliseconds.",
    "max_payload_bytes": "The most bytes of the request, and of each of the handler's two output streams.",
    "effect_contract": "Whether the handler changes anything outside the run. `null` marks a draft, "
    "which does not load.",
    "secrets": "The handles of the secrets that the tool may get. Never write a secret's value here.",
    "memories": "The memories that the tool may touch. Reading and writing each need an entry.",
    "payload_constraints": "Rules that the tool's arguments and result must satisfy.",
    "approval_policy": "Makes every call wait for a person's approval, even if it is `{}`.",
    "configuration": "Settings that are passed to the handler. They are not secret.",
    "sandbox": "How the handler is to be confined.",
}

# A model also has the keys of its bases.
_KEYS: dict[type, dict[str, str]] = {
    rules_file.RulesFile: {
        "rules_version": _VERSION,
        "rules": "What must hold in every run. `touba verify` proves each, or shows a run that breaks it.",
    },
    rules_file.WrittenRule: {
        "name": "What the rule says, in a few words. No two rules share a name.",
        "tool": "The ref of the tool whose calls the rule is about.",
        "entry": "Apply the rule only to runs of this entry. By default, it applies to every entry.",
        "when": "Apply the rule only to calls whose arguments meet this Touba expression, such as "
        "`payment.cents > 500000`.",
        "never": "There is no such call. It goes with no other demand.",
        "approvals": "How many people, who are sure to be different, have approved earlier in the run.",
        "role": "One of the signers had to have this role. Without `approvals`, it asks for one approval.",
        "shown": "The arguments or fields, such as `payment.iban`, whose values each signer was shown.",
        "not_from_model": "The arguments or fields into which no model's output flows.",
        "max_calls": "The most such calls that one run makes.",
    },
    settings_file.SettingsFile: {
        "settings_version": _VERSION,
        "provider": "The `.py` or `.mjs` module that decides for agents, relative to this file, "
        "or `pkg:<package>/<id>`. It goes with no `model`.",
        "model": "The language model that decides for agents, as `provider:name`. "
        "It goes with no `provider`.",
        "agent_models": "The model of each agent that has its own, by `agent:module/Name`. "
        "The others go to `model` or `provider`.",
        "approval_host": "The `.py` or `.mjs` module that attests who signed a decision, "
        "relative to this file, or `pkg:<package>/<id>`.",
        "limits": "Limits on each run. They cannot raise the budgets of the program or of the manifest.",
    },
    settings_file.SettingsLimits: {
        "max_agent_steps": "The most decisions in one call of an agent. By default, 8.",
        "max_loop_iterations": "The most iterations of one loop. By default, 100.",
        "provider_timeout_ms": "How long a model or provider may take for one attempt. By default, 120000.",
        "max_branches": "The most `parallel` branches that exist at once. By default, 1024.",
        "max_concurrency": "The most branches of one `parallel` that run at once. By default, 1024.",
        "max_items": "The most items of one `parallel`. By default, 1024.",
        "max_external_calls": "The most calls of tools and models in progress at once. By default, 16.",
    },
    model.Manifest: {
        "manifest_version": _VERSION,
        "bindings": "How each tool is run and what it is granted, by `tool:module/Name`.",
        "agent_secret_scopes": "The secret handles that each agent's tools may use, by `agent:module/Name`. "
        "An agent that is not listed has none.",
        "run_limits": "Budgets for a whole run. They cannot raise those of the program.",
        "triggers": "Which triggers are active, by `trigger:module/Name`.",
    },
    model.Binding: _BINDING,
    model.PartialBinding: _BINDING,
    model.Handler: {
        "kind": "How the handler is run. `process` is the only kind.",
        "command": "The program to start. It gets no shell and does not inherit the environment.",
        "args": "The program's arguments, such as the handler's script. It may be empty.",
        "cwd": "The working directory, relative to the manifest's folder. By default, that of the runner.",
    },
    model.EffectContract: {
        "kind": "`external_write` if a call changes something outside the run, and otherwise `none`.",
        "retry_mode": "What becomes of a write whose outcome is unknown: `idempotency_key` sends it again "
        "under the same id, `reconcile` needs it to be reconciled first, and `none` never repeats it.",
        "compensation": "How to undo the write. touba-lsp refuses to call a binding that has this.",
    },
    model.Compensation: {"entry_ref": "The strategy that undoes the write, as `strategy:module/Name`."},
    model.MemoryGrant: {
        "ref": "The memory, as `memory:module/Name`.",
        "access": "`write` does not include `read`.",
    },
    model.PayloadConstraints: {
        "input": "Rules on the arguments, by path: `$`, or a parameter and its fields, as in `order.total`.",
        "output": "Rules on the result, by path: `$` for all of it, or its fields, as in `card.number`.",
    },
    model.PayloadRule: {
        "non_empty": "If true, the text must not be blank.",
        "max_length": "The longest that the text may be, in UTF-16 code units.",
        "min": "The lowest number that is allowed.",
        "max": "The highest number that is allowed.",
        "allowed_values": "The only strings, numbers or booleans that are allowed.",
        "min_items": "The fewest items that the list may have.",
        "max_items": "The most items that the list may have.",
    },
    model.ApprovalPolicy: {
        "role": "A role that the signer must have, as the approval host attests.",
        "timeout_ms": "How long until the approval expires, in milliseconds. At most 30 days.",
        "distinct_from": "Who may not sign: the run's initiator, those who approved earlier in it, or both.",
        "exclude_signers": "The name of a rule by which the approval host lists people who may not sign.",
    },
    model.Sandbox: {
        "required": "If true, a host that cannot confine the handler refuses the call, as touba-lsp does.",
        "profile": "The rules of confinement. `default` is the only profile.",
        "code_paths": "Where the handler's code is.",
        "read_paths": "What the handler may read.",
        "write_paths": "Where the handler may write.",
        "local_sockets": "The handler's access to local sockets.",
    },
    model.Configuration: {
        "schema": "The available settings, and their types.",
        "values": "The value of each setting. Only those that `schema` declares, and 16 KiB in all.",
    },
    model.ConfigurationSchema: {
        "schema_version": "The version of this schema's format.",
        "fields": "Up to 64 settings, by name.",
    },
    model.ConfigurationField: {
        "type": "The type of the setting's value.",
        "required": "Whether `values` must have this setting.",
        "max_bytes": "The longest that a string may be, in bytes. None may be over 4096.",
        "min": "The lowest number that is allowed.",
        "max": "The highest number that is allowed.",
    },
    RunLimits: {
        "max_run_ms": "The time budget of a run, in milliseconds.",
        "max_steps": "The most steps that a run may take.",
        "max_tool_calls": "The most calls of tools in a run.",
        "max_agent_invocations": "The most times that a run may enter an agent.",
        "max_provider_calls": "The most decisions that a run may ask of its provider or model.",
    },
    model.Activation: {
        "enabled": "Whether the trigger's events start runs.",
        "source": "Where the events come from.",
        "limits": "Lower limits than those of the trigger's declaration.",
        "payload": "How the body of a request becomes the strategy's arguments.",
    },
    model.TriggerSource: {
        "kind": "The same word as after `on` in the trigger's declaration.",
        "timezone": "The time zone of a schedule.",
    },
    model.TriggerLimits: {
        "max_runs_per_day": "The most runs in a day. By default, and at most, what the trigger declares.",
        "timeout_ms": "How long a run may take. By default, and at most, what the trigger declares.",
    },
    model.TriggerPayload: {
        "format": "The format of the body. `json` is the only one.",
        "max_bytes": "The largest body that is accepted. By default, and at most, 65536.",
        "content_types": "The content types that are accepted. By default, `application/json`.",
        "map": "For each parameter, its place in the body: `$`, or a path such as `$.order.id`.",
    },
    project_files.Project: {
        "project_version": _VERSION,
        "language": "The language of the project's handlers.",
        "sdk": "`touba-sdk` for Python, and `@touba/sdk` for JavaScript.",
        "artifact_layout": "The version of the layout of `.touba/build`.",
        "run_profiles": "The ways to run the project, by name. By default, `pure`, `dev` and `prod`.",
        "entry": "What a run starts by default, such as `strategy:module/Name`. It cannot be an agent.",
        "entrypoints": "What else a run may start. The first is the default if there is no `entry`.",
        "packages": "The packages that may be imported. Each has a `manifest`, a `name` or a `path`.",
        "configuration": "Further files and policies from which a build is prepared.",
    },
    project_files.RunProfile: {
        "require_supply_chain_lock": "Whether this profile runs only with a supply chain lock.",
        "supply_chain_lock": "The path of the lock, such as `touba.lock.json`.",
        "hardened_profile": "The profile that hardens its runs. touba-lsp does not offer this.",
    },
    project_files.ProjectConfiguration: {
        "binding_fragments": "The paths of partial bindings that are merged into the manifest.",
        "resource_bindings": "The paths of the project's resource bindings.",
        **dict.fromkeys(
            ("ownership", "contexts", "package_contracts", "tool_policies", "fragment_baselines"), _UNUSED
        ),
    },
    project_files.SecretsProfile: {
        "secrets_version": _VERSION,
        "secrets": "Where the value of each handle is kept. The values never go in this file.",
    },
    project_files.SecretRecord: {
        "source": "Where the value is: in the environment, in a dotenv file, or in a Touba store.",
        "name": "The name of the variable, or the key in the store.",
        "path": "The dotenv file or the store, relative to this file's folder. `env` needs none.",
        "status": "A tool that needs a `revoked` secret is not called.",
        "expires_at": "The instant from which the secret is refused, such as `2030-01-31T00:00:00Z`.",
    },
    project_files.PlanEntry: {
        "entry_ref": "What to start, such as `strategy:module/Name`.",
        "air": "The compiled program, relative to the plan's folder.",
    },
    project_files.RunPlan: {
        "run_plan_schema_version": _VERSION,
        "entries": "What else may be started, each with its compiled program.",
        "manifest": "The manifest, relative to the plan's folder.",
        "secrets_profile": "The secrets profile, relative to the plan's folder.",
        "project": "The project file, relative to the plan's folder.",
        "resource_bindings": "The resource bindings: a list of `{path, digest_sha256}`, or one path. "
        "Paths are relative to the plan's folder.",
        "profile": "The name of the run profile. `prod` demands a supply chain lock.",
        "run_limits": "The run's budgets and its timeout.",
        "outputs": "What the run prints.",
        "supply_chain_lock": "The lock that the run is checked against. touba-lsp does not offer this.",
        "hardened_profile": "The profile that hardens the run. touba-lsp does not offer this.",
        "trigger_manifest": "The manifest that activates triggers. touba-lsp reads only `manifest`.",
    },
    project_files.PlanLimits: {"timeout_ms": "The run is cancelled after this many milliseconds."},
    project_files.Outputs: {
        "trace_out": "The file for the trace, relative to the plan's folder.",
        "mode": "What a run in a terminal prints: `show`, `result`, `trace`, `json` or `all`.",
    },
    project_files.Fragment: {
        "fragment_schema_version": _VERSION,
        "source": "Where these bindings come from.",
        "bindings": "Parts of bindings to merge into the manifest, by `tool:module/Name`.",
    },
    project_files.ResourceBindings: {
        "resource_bindings_schema_version": _VERSION,
        "resources": "The resource that backs each memory, trigger or agent, by its ref.",
        "required_resources": "The refs that must have an entry in `resources`.",
    },
    project_files.Resource: {
        "kind": "`memory_backend` for a memory, `event_source` for a trigger, "
        "`decision_provider` for an agent.",
        "provider": "A label of your choice, such as `postgres`.",
        "active": "Handlers are told only of active entries.",
        "grants": "`memory.read` and `memory.write`, which are spelt with a dot here.",
        "secrets": "The handles of the secrets that go with the resource.",
        "required_secrets": "The handles without which the resource cannot be used.",
        "config": "Settings for handlers. Keys such as `token`, `api_key` and `value` are refused.",
        "limits": "Limits that are passed to handlers.",
    },
    project_files.ResourceLimits: {"max_payload_bytes": "The largest payload for this resource, in bytes."},
    air.Document: {
        "air_schema_version": _VERSION,
        "air_capability_profile": "The constructs that a runtime must know.",
        "air_json_profile": "The rules by which this JSON is written.",
        "required_features": "A runtime that lacks one of these must refuse the program.",
        "module": "The module that was compiled.",
        "imports": "What the module imports. A run does not depend on it.",
        "budgets": "The lowest `limits run` among the linked modules.",
        "definitions": "The declarations of the linked program, by kind.",
        "execution_graphs": "The body of each function, skill and strategy, as nodes and edges.",
        "trace_points": "The places that the events of a trace refer to.",
    },
}


def _description_of(owner: type[BaseModel], key: str) -> str | None:
    return next((_KEYS[base][key] for base in owner.__mro__ if key in _KEYS.get(base, ())), None)


Json = dict[str, Any]

# The newest draft of which VS Code knows every keyword.
_DRAFT = "http://json-schema.org/draft-07/schema#"
_KINDS: dict[str, tuple[type[BaseModel], str]] = {
    "manifest": (MODELS["manifest"], "Touba manifest"),
    "project": (MODELS["project"], "Touba project"),
    "secrets": (MODELS["secrets"], "Touba secrets profile"),
    "run-plan": (MODELS["run_plan"], "Touba run plan"),
    "fragment": (MODELS["fragment"], "Touba binding fragment"),
    "resources": (MODELS["resources"], "Touba resource bindings"),
    "rules": (MODELS["rules"], "Touba rules"),
    "settings": (MODELS["settings"], "Touba settings"),
    "air": (air.Document, "Touba AIR"),
}
KINDS = tuple(_KINDS)


def _when(key: str, values: list[str], then: Json) -> Json:
    return {"if": {"properties": {key: {"enum": values}}, "required": [key]}, "then": then}


def _sdk_rule(language: str, sdk: str) -> Json:
    spellings = [spelling for spelling, meant in LANGUAGES.items() if meant == language]
    return _when("language", spellings, {"properties": {"sdk": {"const": sdk}}})


# What the loaders check in code, as far as a schema can say it.
_RULES: dict[type[BaseModel], Json] = {
    model.EffectContract: {
        "allOf": [
            _when("kind", ["external_write"], {"required": ["retry_mode"]}),
            _when("kind", ["none"], {"properties": {"retry_mode": False, "compensation": False}}),
        ]
    },
    model.PayloadRule: {"minProperties": 1},
    settings_file.SettingsFile: {"not": {"required": ["provider", "model"]}},
    project_files.Project: {"allOf": [_sdk_rule(language, sdk) for language, sdk in SDKS.items()]},
    project_files.SecretRecord: _when("source", ["dotenv", "touba_store"], {"required": ["path"]}),
    project_files.RunPlan: {"propertyNames": {"not": {"enum": list(KEYS_REFUSED_IN_PLANS)}}},
    air.Document: {
        "additionalProperties": False,
        "required": [key for key, field in Root.model_fields.items() if field.is_required()],
    },
    air.Definitions: {"additionalProperties": False},
}
_DISTINCT = {
    (rules_file.WrittenRule, "shown"),
    (rules_file.WrittenRule, "not_from_model"),
    (model.PayloadRule, "allowed_values"),
    (project_files.Project, "entrypoints"),
}
# The loader of AIR skips an entry of these arrays if it is malformed.
_LENIENT = {(air.Document, "imports"), (air.Definitions, "triggers")}


def json_schema(kind: str, *, describe_only: bool = False) -> Json:
    """The schema of a kind of file. With `describe_only` it accepts anything, and only describes keys."""
    return schema_of(*_KINDS[kind], describe_only=describe_only)


def schema_of(root: type[BaseModel], title: str, *, describe_only: bool) -> Json:
    generator = _MarkdownGenerator if describe_only else _Generator
    body = root.model_json_schema(ref_template="#/definitions/{model}", schema_generator=generator)
    definitions = body.pop("$defs")
    body = _unenforced(body) if describe_only else body
    return {"$schema": _DRAFT, "title": title, **body, "definitions": definitions}


def _unenforced(schema: Json) -> Json:
    """Wraps a schema in a condition, so that it rejects nothing but editors still read its descriptions."""
    return {"if": schema, "then": True}


class _Generator(GenerateJsonSchema):
    description_keys: tuple[str, ...] = ("description",)

    def sort(self, value: Json, parent_key: str | None = None) -> Json:
        return value

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> Json:
        found = super().str_schema(schema)
        return found | {"pattern": portable(found["pattern"])} if "pattern" in found else found

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> Json:
        # The loader takes more than the format `date-time` does, such as a date alone.
        return {"type": "string"}

    def dict_schema(self, schema: core_schema.DictSchema) -> Json:
        found = super().dict_schema(schema)
        # Under `patternProperties`, a key that does not match would be let through with any value.
        for pattern, values in found.pop("patternProperties", {}).items():
            found |= {"propertyNames": {"pattern": pattern}, "additionalProperties": values}
        return found

    def model_schema(self, schema: core_schema.ModelSchema) -> Json:
        found, owner = super().model_schema(schema), schema["cls"]
        # These are the class's name and docstring, which are not written for users.
        found.pop("title", None)
        found.pop("description", None)
        found["properties"] = {
            key: self._description(owner, key) | _value(owner, key, value)
            for key, value in found["properties"].items()
        }
        return found | _RULES.get(owner, {})

    def _description(self, owner: type[BaseModel], key: str) -> Json:
        described = {field.alias or name: field.description for name, field in owner.model_fields.items()}
        text = _description_of(owner, key) or described.get(key)
        return dict.fromkeys(self.description_keys, text) if text else {}


class _MarkdownGenerator(_Generator):
    # The second is VS Code's own, and a strict validator refuses a schema that has it.
    description_keys = ("description", "markdownDescription")


def _value(owner: type[BaseModel], key: str, generated: Json) -> Json:
    value = {word: part for word, part in generated.items() if (word, part) != ("default", None)}
    if issubclass(owner, Closed) and key not in owner.nullable and "anyOf" in value:
        # In these, None stands for a key that is left out, and `null` is refused.
        value |= value.pop("anyOf")[0]
    if (owner, key) in _DISTINCT:
        value["uniqueItems"] = True
    if (owner, key) in _LENIENT:
        value["items"] = _unenforced(value["items"])
    # A malformed location is never a reason to refuse AIR.
    return _unenforced(value) if key == "source_ref" else value
