"""From `provider:name` and the environment to a client."""

from __future__ import annotations

import os
import re

from pydantic import HttpUrl, ValidationError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import infer_provider_class

from touba_core.runtime.endings import AdmissionError
from touba_core.runtime.modules.models.refusals import refusal

_VARIABLE = re.compile(r"`([A-Z]+(?:_[A-Z]+)+)`")
_EXTRA = re.compile(r"pydantic-ai-slim\[[a-z-]+\]")


def chosen_model(provider: str, name: str) -> Model:
    # The library's messages advise on its own API and may quote settings, so only names are taken from them.
    try:
        return _openai_model(name) if provider == "openai" else _other_model(provider, name)
    except AdmissionError:
        raise
    except ImportError as error:
        extra = found[0] if (found := _EXTRA.search(str(error))) else "touba-lsp[models]"
        raise refusal(f"`{provider}` needs a library. Install it with `pip install '{extra}'`.") from None
    except Exception as error:
        variable = _VARIABLE.search(str(error))
        advice = f"Set `{variable[1]}`." if variable else "Check its name, its key and its address."
        raise refusal(f"The model `{provider}:{name}` cannot be used. {advice}") from None


def _other_model(provider: str, name: str) -> Model:
    try:
        infer_provider_class(provider)
    except ValueError:
        raise refusal(
            f"There is no model provider `{provider}`. Try `openai`, `anthropic` or `ollama`."
        ) from None
    return infer_model(f"{provider}:{name}")


def _openai_model(name: str) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    key, address = os.environ.get("OPENAI_API_KEY"), os.environ.get("OPENAI_BASE_URL")
    if address is None:
        if not key:
            raise refusal("`openai` needs `OPENAI_API_KEY`, or `OPENAI_BASE_URL` for a server of your own.")
        return infer_model(f"openai:{name}")
    try:
        HttpUrl(address)
    except ValidationError:
        raise refusal("`OPENAI_BASE_URL` must be a URL such as `http://127.0.0.1:8080/v1`.") from None
    # The library would use the Responses API, which most other servers lack. Its client insists on some key.
    return OpenAIChatModel(name, provider=OpenAIProvider(base_url=address, api_key=key or "none"))
