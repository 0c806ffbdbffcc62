"""Reads and validates the files that a run's options name. A run with none does not load their models."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from touba_core.manifest import json_values
from touba_core.manifest.model import Manifest
from touba_core.manifest.project_files import ResourceBindings, SecretsProfile
from touba_core.manifest.validation import Model, validated
from touba_core.runtime.errors import Admission, AdmissionError

_MAX_FILE_SIZE = 16 * 1024 * 1024


def read_manifest(path: Path, texts: Mapping[Path, str]) -> Manifest:
    return _loaded(Manifest, path, texts, Admission.ManifestInvalid, "manifest")


def read_secrets_profile(path: Path, texts: Mapping[Path, str]) -> SecretsProfile:
    return _loaded(SecretsProfile, path, texts, Admission.SecretsInvalid, "secrets")


def read_resources(paths: list[Path], texts: Mapping[Path, str]) -> ResourceBindings:
    merged, *others = (
        _loaded(ResourceBindings, path, texts, Admission.ResourceBindingInvalid, "resources")
        for path in paths
    )
    for path, other in zip(paths[1:], others, strict=True):
        if repeated := merged.resources.keys() & other.resources.keys():
            message = f"{path} binds `{min(repeated)}`, which an earlier file of the plan binds too."
            raise AdmissionError(Admission.ResourceBindingDuplicate, "resources", message)
        required = list(dict.fromkeys([*merged.required_resources, *other.required_resources]))
        resources = merged.resources | other.resources
        merged = merged.model_copy(update={"resources": resources, "required_resources": required})
    return merged


def _loaded(model: type[Model], path: Path, texts: Mapping[Path, str], code: Admission, stage: str) -> Model:
    def refusal(problem: str) -> AdmissionError:
        return AdmissionError(code, stage, f"{path}: {problem}")

    try:
        if (text := texts.get(path)) is None:
            with open(path, encoding="utf-8-sig") as file:
                text = file.read(_MAX_FILE_SIZE + 1)
        if len(text) > _MAX_FILE_SIZE:
            raise refusal("It is larger than 16 MiB.")
        found = validated(model, json_values.parse(text))
    except OSError as error:
        raise refusal(f"{error.strerror}.") from error
    except ValueError:
        raise refusal("It is not UTF-8 text.") from None
    except json_values.NotJsonError as error:
        raise refusal(f"line {(text or '').count(chr(10), 0, error.offset) + 1}: {error}") from None
    if isinstance(found, list):
        more = f" There are {len(found) - 1} more errors." if len(found) > 1 else ""
        raise refusal(found[0].in_full + more)
    return found
