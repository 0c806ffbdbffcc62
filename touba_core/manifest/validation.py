"""Validates a JSON value against the model of its kind of file, and rewords pydantic's errors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from touba_core.base.codes import HostError
from touba_core.base.diagnostic import listing
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest import json_values, project_files
from touba_core.manifest.base_models import FROM_FILE, RuleError
from touba_core.manifest.file_kinds import JsonKind
from touba_core.manifest.json_values import JsonPath, Problem, members_at
from touba_core.manifest.model import Manifest
from touba_core.manifest.rules_file import RulesFile
from touba_core.manifest.settings_file import SettingsFile

Model = TypeVar("Model", bound=BaseModel)

MODELS: dict[JsonKind, type[BaseModel]] = {
    "manifest": Manifest,
    "project": project_files.Project,
    "secrets": project_files.SecretsProfile,
    "run_plan": project_files.RunPlan,
    "fragment": project_files.Fragment,
    "resources": project_files.ResourceBindings,
    "rules": RulesFile,
    "settings": SettingsFile,
}
# The code for an error that has none of its own.
GENERAL_CODES: dict[type[BaseModel], HostError] = {
    Manifest: HostError.InvalidToolBindingManifest,
    project_files.Project: HostError.ProjectConfigInvalid,
    project_files.SecretsProfile: HostError.InvalidSecretsFile,
    project_files.RunPlan: HostError.RunPlanInvalid,
    project_files.Fragment: HostError.BindingFragmentInvalid,
    project_files.ResourceBindings: HostError.ResourceBindingInvalid,
    RulesFile: HostError.RulesInvalid,
    SettingsFile: HostError.SettingsInvalid,
}

KEYS_REFUSED_IN_PLANS = ("inputs", "payload", "prompt", "secrets")
_KEYS_REFUSED_IN_RESOURCES = frozenset(
    {"api_key", "connection_string", "database_url", "dsn", "token", "value"}
    | {"payload", "payload_raw", "raw_payload", "secret_value", "secret_values"}
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_MESSAGES = {
    "model_type": "must be an object",
    "dict_type": "must be an object",
    "list_type": "must be an array",
    "string_type": "must be a string",
    "int_type": "must be an integer",
    "float_type": "must be a number",
    "finite_number": "must be a finite number",
    "bool_type": "must be `true` or `false`",
    "literal_error": "must be {expected}",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "too_short": "must not be empty",
    "too_long": "may have at most {max_length} items",
}


def validated(model: type[Model], value: object, code: HostError | None = None) -> Model | list[Problem]:
    """Returns the file as its model, or else its problems. `code` is for a model not in `GENERAL_CODES`."""
    if model is Manifest and "fragment_schema_version" in members_at(value):
        message = "This is a binding fragment. A run needs a whole manifest."
        return [Problem(HostError.BindingFragmentNotAssembled, ("fragment_schema_version",), message)]
    if broken := _lone_surrogates(value, code or GENERAL_CODES[model]):
        return broken
    problems = list(_refused_keys(model, value))
    try:
        loaded = model.model_validate(value, context=FROM_FILE)
    except ValidationError as error:
        return [*problems, *_problems(model, error.errors(include_url=False), code or GENERAL_CODES[model])]
    return problems or loaded


def parsed_as(model: type[Model], text: str) -> Model | list[Problem]:
    """Parses a file's text and validates it. The model is one of `GENERAL_CODES`."""
    try:
        return validated(model, json_values.parse(text))
    except json_values.NotJsonError as error:
        return error.problems(GENERAL_CODES[model])


def _lone_surrogates(value: object, code: HostError) -> list[Problem]:
    """Finds lone surrogates. JSON can escape one, but no argument, variable, path or digest can hold it."""
    message, help = "This holds half of a surrogate pair.", "Write the character itself, or both its escapes."
    problems = []
    pending: list[tuple[JsonPath, object]] = [((), value)]
    while pending:
        path, found = pending.pop()
        if not isinstance(found, dict | list):
            continue
        for step, inner in found.items() if isinstance(found, dict) else enumerate(found):
            if _has_surrogate(step) or _has_surrogate(inner):
                problems.append(Problem(code, (*path, step), message, help, is_on_key=_has_surrogate(step)))
            elif isinstance(inner, dict | list):
                pending.append(((*path, step), inner))
    return problems


def _has_surrogate(part: object) -> bool:
    return isinstance(part, str) and not part.isascii() and bool(_SURROGATE.search(part))


def _refused_keys(model: type[BaseModel], value: object) -> Iterator[Problem]:
    if model is project_files.RunPlan:
        for key in filter(members_at(value).__contains__, KEYS_REFUSED_IN_PLANS):
            message = f"A run plan may not hold `{key}`: it names files, and carries no data."
            yield Problem(HostError.RunPlanSensitivePayloadForbidden, (key,), message, is_on_key=True)
    pending: list[tuple[JsonPath, object]] = [((), value)] if model is project_files.ResourceBindings else []
    while pending:
        path, found = pending.pop()
        if path and path[-1] in _KEYS_REFUSED_IN_RESOURCES:
            message = f"`{path[-1]}` is refused at any depth, to keep secrets and data out of this file."
            help = "Name a handle in `secrets` instead."
            yield Problem(HostError.ResourceBindingInvalid, path, message, help, is_on_key=True)
        elif isinstance(found, dict | list):
            inside = found.items() if isinstance(found, dict) else enumerate(found)
            pending += (((*path, step), inner) for step, inner in inside)


def _problems(model: type[BaseModel], errors: list[ErrorDetails], code: HostError) -> list[Problem]:
    problems = [_problem(model, error, code) for error in errors]
    # A misspelt key is one mistake, though the key that was meant is missing too.
    meant = {(*problem.path[:-1], problem.wanted) for problem in problems if problem.wanted}
    return [
        problem
        for problem, error in zip(problems, errors, strict=True)
        if error["type"] != "missing" or problem.path not in meant
    ]


def _problem(model: type[BaseModel], error: ErrorDetails, general: HostError) -> Problem:
    is_on_key = error["loc"][-1:] == ("[key]",) and error["type"] != "extra_forbidden"
    path = error["loc"][:-1] if is_on_key else error["loc"]
    in_binding = path[2:] if model is Manifest and path[:1] == ("bindings",) else ()
    is_configuration = in_binding[:1] == ("configuration",)
    code = HostError.HandlerConfigurationInvalid if is_configuration else general
    context = error.get("ctx", {})
    if isinstance(rule := context.get("error"), RuleError):
        return Problem(rule.code or code, (*path, *rule.below), str(rule), None, is_on_key or rule.is_on_key)
    if error["type"] == "missing":
        line = 'Add the line `"settings_version": "touba-settings-v1",`.'
        return Problem(
            code, path, f"`{path[-1]}` is missing.", line if path == ("settings_version",) else None
        )
    known = _keys_at(model, path[:-1])
    if error["type"] == "extra_forbidden":
        near = nearest(str(path[-1]), known)
        help = did_you_mean(near) or f"Its keys are {listing(known, max_shown=12)}."
        code = HostError.ProjectConfigFieldUnknown if model is project_files.Project else code
        return Problem(code, path, "This object has no such key.", help, is_on_key=True, wanted=near)
    if in_binding == ("effect_contract",) and error["input"] is None:
        return Problem(
            HostError.ToolBindingReviewRequired,
            path,
            "This binding is a draft, and the manifest does not load until its effect contract is chosen.",
            "Say whether the handler changes anything outside the run.",
            ref=str(path[1]),
        )
    subject = "The document" if not path else f"`{path[-1]}`" if path[-1] in known else "This"
    message = _MESSAGES.get(error["type"], "is not valid").format_map(context).replace("'", "`")
    return Problem(code, path, f"{subject} {message}.", is_on_key=is_on_key)


def _keys_at(annotation: Any, path: JsonPath) -> list[str]:
    """The keys that the model gives to the object at a path. A map has none."""
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = next(inner for inner in get_args(annotation) if inner is not NoneType)
    if get_origin(annotation) in (dict, list):
        return _keys_at(get_args(annotation)[-1], path[1:]) if path else []
    fields = {field.alias or name: field for name, field in getattr(annotation, "model_fields", {}).items()}
    if not path:
        return list(fields)
    return _keys_at(fields[path[0]].annotation, path[1:]) if path[0] in fields else []
