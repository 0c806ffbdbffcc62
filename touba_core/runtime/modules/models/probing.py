"""Finds a wrong key or name before the run starts, since by its first decision it may have moved money."""

from __future__ import annotations

import asyncio

from pydantic_ai.models import Model

from touba_core.runtime.modules.models.notices import retirement
from touba_core.runtime.modules.models.refusals import refusal

_PROBE_SECONDS = 5


async def check_key_and_name(model: Model) -> None:
    """Only a plain no refuses the run. Many servers cannot describe a model, and some keys may not ask."""
    if model.provider is None or model.system not in ("openai", "anthropic"):
        return
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            await model.provider.client.with_options(max_retries=0).models.retrieve(model.model_name)
    except Exception as error:
        status, said = getattr(error, "status_code", None), str(getattr(error, "body", ""))
        if status == 401 and "scope" not in said:
            variable = f"{model.system.upper()}_API_KEY"
            raise refusal(f"The model's server does not accept the key. Check `{variable}`.") from None
        if status == 404 and ("model_not_found" in said or f"model: {model.model_name}" in said):
            message = f"The server has no model `{model.model_name}` for this key. {retirement(model) or ''}"
            raise refusal(message.strip()) from None
