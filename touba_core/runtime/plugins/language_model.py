"""Starts the built-in provider, which lets a language model decide. Its libraries are imported only then."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from touba_core.runtime.plugins.loader import refusal
from touba_core.runtime.protocols import DecisionProvider


@asynccontextmanager
async def started_model(choice: str, server: str | None) -> AsyncIterator[tuple[DecisionProvider, str]]:
    """Yields the provider, and the host and port of its server. `server` is the one that the run had before.

    `choice` is `provider:name`. The name may hold colons of its own.
    """
    provider, _, name = choice.partition(":")
    if not (provider.strip() and name.strip()):
        raise refusal("A model is chosen as `provider:name`, such as `openai:gpt-6.1-terra`.")
    try:
        # The import takes seconds, in which an editor must go on answering.
        await asyncio.to_thread(importlib.import_module, "pydantic_ai.direct")
    except ImportError:
        raise refusal("Models need an extra. Install it with `pip install 'touba-lsp[models]'`.") from None
    from touba_core.runtime.plugins.model_client import ModelProvider, check_key_and_name, chosen_model

    async with await asyncio.to_thread(chosen_model, provider, name) as model:
        # The address comes from the environment, and a shell that lacks it would reach the vendor instead.
        found = urlsplit(model.base_url or "").netloc.rpartition("@")[2]
        if server not in (None, found):
            raise refusal(
                f"This run's model is at `{server}`, and the environment would send its data to `{found}`. "
                "Set the base URL as it was, or name the model again to move the run."
            )
        await check_key_and_name(model)
        yield ModelProvider(model, provider), found
