"""What the user should know of a model or a request, though the run can go on."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from urllib.parse import urlsplit

from pydantic_ai.models import Model

_OLLAMA_PORT = 11434
_OLLAMA_CONTEXT_TOKENS = 4096
# The estimate is rough, and the server's chat template adds tokens of its own.
_MARGIN = 0.9
_TOKEN = re.compile(r"[A-Za-z]{1,6}|[^\w\s]{1,2}|\S")


def retirement(model: Model) -> str | None:
    """What the vendor has announced of the model's end, as far as the installed library knows."""
    if (announced := model.profile.get("deprecation")) is None:
        return None
    if (day := announced.retirement_date) is None:
        state = "is deprecated"
    else:
        state = f"{'was' if day <= datetime.now(UTC).date() else 'will be'} retired on {day}"
    instead = f" Its vendor recommends `{announced.replacement}`." if announced.replacement else ""
    return f"The model `{model.model_name}` {state}.{instead}"


def truncation(model: Model, prompt: str) -> str | None:
    """Ollama cuts a prompt to its context without an error, and its reply does not say so."""
    if model.system != "ollama" and urlsplit(model.base_url or "").port != _OLLAMA_PORT:
        return None
    tokens = max(len(_TOKEN.findall(prompt)), len(prompt.encode()) // 4)
    if tokens < _OLLAMA_CONTEXT_TOKENS * _MARGIN:
        return None
    return (
        f"This request has about {round(tokens, -2):,} tokens. Ollama silently cuts a prompt that is longer "
        f"than its context, often {_OLLAMA_CONTEXT_TOKENS:,} tokens, and the model then decides without "
        "part of its instructions or data. Check the context with `ollama ps`, and raise "
        "`OLLAMA_CONTEXT_LENGTH` for the server if it is too small."
    )
