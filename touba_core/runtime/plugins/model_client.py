"""The built-in provider's client: chooses a model, sends it one request for each attempt, and classifies
failures.
"""

from __future__ import annotations

import asyncio
import math
import os
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import cast
from urllib.parse import urlsplit

from pydantic import HttpUrl, ValidationError
from pydantic_ai import exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings

from touba_core.base.installation import extra_command, library_command
from touba_core.runtime.errors import AdmissionError, Provider, RunError
from touba_core.runtime.plugins import model_prompt
from touba_core.runtime.plugins.loader import refusal
from touba_core.runtime.protocols import InvalidReplyError, ModelError, Transcript
from touba_core.runtime.state.exchanges import Message
from touba_core.runtime.values import Object

_VARIABLE = re.compile(r"`([A-Z]+(?:_[A-Z]+)+)`")
_EXTRA = re.compile(r"pydantic-ai-slim\[[a-z-]+\]")


def chosen_model(provider: str, name: str) -> Model:
    """Builds the client for `provider:name` from the environment."""
    # The library's messages advise on its own API and may quote settings, so only names are taken from them.
    try:
        return _openai_model(name) if provider == "openai" else _other_model(provider, name)
    except AdmissionError:
        raise
    except ImportError as error:
        found = _EXTRA.search(str(error))
        command = library_command(found[0]) if found else extra_command("models")
        raise refusal(f"`{provider}` needs a library. Install it with `{command}`.") from None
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
    """Warns of a prompt that Ollama may cut to its context, which it does without any error."""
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


_PROBE_SECONDS = 5


async def check_key_and_name(model: Model) -> None:
    """Refuses a wrong key or model name before the run starts, and so before it can move money.

    Only a definite no refuses the run. Many servers cannot describe a model, and some keys may not ask.
    """
    if model.provider is None or model.system not in ("openai", "anthropic"):
        return
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            await model.provider.client.with_options(max_retries=0).models.retrieve(model.model_name)
    except Exception as error:
        status, body = getattr(error, "status_code", None), str(getattr(error, "body", ""))
        if status == 401 and "scope" not in body:
            variable = f"{model.system.upper()}_API_KEY"
            raise refusal(f"The model's server does not accept the key. Check `{variable}`.") from None
        if status == 404 and ("model_not_found" in body or f"model: {model.model_name}" in body):
            message = f"The server has no model `{model.model_name}` for this key. {retirement(model) or ''}"
            raise refusal(message.strip()) from None


# By `provider_error_code`, which also chooses the remedy in `advice`.
_PROBLEMS = {
    "key_rejected": "does not accept the key",
    "model_not_found": "has no such model",
    "credit_exhausted": "says that the account's credit or quota is used up",
    "rate_limited": "limits the rate of requests",
    "context_too_long": "finds the request too long for the model's context",
    "schema_refused": "refuses the schema of the agent's decisions",
    "store_refused": "refuses the parameter `store`",
    "request_rejected": "refused the request",
    "request_unsupported": "cannot be sent such a request",
    "overloaded": "is overloaded",
    "server_error": "has failed",
    "timeout": "did not answer in time",
    "unreachable": "cannot be reached",
    "unusable_response": "gave no usable response",
}
# A subclass stands before its base.
_KINDS: dict[type[Exception], str] = {
    exceptions.ModelAuthenticationError: "key_rejected",
    exceptions.ModelNotFoundError: "model_not_found",
    exceptions.ModelQuotaExceededError: "credit_exhausted",
    exceptions.ModelRateLimitError: "rate_limited",
    exceptions.ModelContextWindowExceededError: "context_too_long",
    exceptions.ModelSchemaTooComplexError: "schema_refused",
    exceptions.ModelRequestRejectedError: "request_rejected",
    exceptions.ModelOverloadedError: "overloaded",
    exceptions.ModelUnavailableError: "server_error",
    exceptions.ModelServerError: "server_error",
    exceptions.ModelTimeoutError: "timeout",
    exceptions.ModelConnectionError: "unreachable",
    exceptions.ModelHTTPError: "request_rejected",
    exceptions.UserError: "request_unsupported",
}
# The library knows only some servers' words for these. Local servers may send the first two as a 500.
_WORDINGS = {
    "context_too_long": re.compile(
        r"(?=.*context[ _](size|length|window)).*(exceed|too l|maximum)", re.I | re.S
    ),
    "schema_refused": re.compile(
        r".*(schema|grammar|anyOf|structured output|(response_|output_|text\.|output_config\.)format)",
        re.I | re.S,
    ),
    "store_refused": re.compile(r".*\bstore\b", re.S),
}
_TRANSIENT = ("rate_limited", "overloaded", "server_error", "timeout", "unreachable", "unusable_response")
_MAX_SEARCHED_LENGTH = 2000


def failure(error: Exception) -> ModelError:
    """Classifies a failed request: its kind, and whether another attempt can help.

    A server's own words may quote the key or the request, so they are searched and never repeated.
    """
    kind = _kind_of(error)
    http = error if isinstance(error, exceptions.ModelHTTPError) else None
    status, headers = (http.status_code, http.headers or {}) if http else (None, {})
    # OpenAI's and Anthropic's own clients retry a 409, and let this header overrule the status.
    match headers.get("x-should-retry"):
        case "false":
            is_transient = False
        case "true" if kind == "request_rejected":
            is_transient = True
        case _:
            is_transient = kind in _TRANSIENT or status == 409
    return ModelError(
        Provider.AgentDecisionProviderTimeout
        if kind == "timeout"
        else Provider.AgentDecisionProviderUnavailable,
        f"The model's server {_PROBLEMS[kind]}{f' (HTTP {status})' if status else ''}.",
        retry="later" if is_transient else "never",
        retry_after=_retry_after(error, headers),
        provider_error_code=kind,
        provider_http_status=status,
    )


def _kind_of(error: Exception) -> str:
    kind = next((name for one, name in _KINDS.items() if isinstance(error, one)), "unusable_response")
    status = getattr(error, "status_code", None)
    if status == 413:
        return "context_too_long"
    if kind == "request_rejected" or status == 500:
        body = _error_text(getattr(error, "body", None))[:_MAX_SEARCHED_LENGTH]
        found = next((name for name, wording in _WORDINGS.items() if wording.match(body)), kind)
        return kind if (status, found) == (500, "store_refused") else found
    return kind


def _error_text(body: object) -> str:
    """The text of an error's own fields if it has them, since the rest of a body may echo the request."""
    error = body.get("error", body) if isinstance(body, dict) else body
    if isinstance(error, dict) and "message" in error:
        return " ".join(str(error.get(key)) for key in ("param", "code", "type", "message"))
    return str(error)


def _retry_after(error: Exception, headers: dict[str, str]) -> float | None:
    if isinstance(error, exceptions.ModelAPIError) and error.retry_after is not None:
        return error.retry_after
    # The library reads milliseconds, whole seconds and dates. Some servers send a fraction.
    with suppress(ValueError):
        if 0 <= (seconds := float(headers.get("retry-after", ""))) < math.inf:
            return seconds
    return None


_UNFINISHED = {
    "length": "The model's reply was cut off at its limit of tokens.",
    "content_filter": "The model declined to reply.",
}
# The providers behind which OpenAI's own API may stand.
_OPENAI_SYSTEMS = ("openai", "azure")


class ModelProvider:
    """The decision provider that asks a language model."""

    is_python_module = False

    def __init__(self, model: Model, provider_name: str) -> None:
        self._model = model
        self.name = f"{provider_name}:{model.model_name}"
        self.initial_modes: Mapping[str, str] = {}
        self.metadata = {
            "provider_kind": "model",
            "provider_name": provider_name,
            "model_id": model.model_name,
            "prompt_template_id": model_prompt.TEMPLATE_ID,
        }
        self._is_openai = model.system in _OPENAI_SYSTEMS
        # The `provider_error_code` of each optional part of a request that this server has refused.
        self._refused: set[str] = set()
        self._retirement = retirement(model)
        self._has_warned_of_truncation = False
        # `notice` says this where the user reads it, and the library would print it at each request.
        warnings.filterwarnings("ignore", category=exceptions.DeprecatedModelWarning)

    def notice(self, request: Object, schema: Object) -> str | None:
        found, self._retirement = [self._retirement], None
        if not self._has_warned_of_truncation:
            text = model_prompt.instructions(request, model_prompt.wrapped(schema)) + model_prompt.data(
                request
            )
            found.append(truncation(self._model, text))
            self._has_warned_of_truncation = found[-1] is not None
        return " ".join(filter(None, found)) or None

    async def decide(
        self,
        request: Object,
        schema: Object,
        invalid: InvalidReplyError | None = None,
        transcript: Transcript | None = None,
    ) -> object:
        schema, transcript = model_prompt.wrapped(schema), transcript or Transcript()
        enforced = self._enforceable(schema)
        transcript.prompt = _prompt(request, enforced or schema, invalid)
        # The runtime counts every attempt against the run's budget, so only it may retry.
        settings: Object = {"max_retries": 0}
        if self._is_openai and "store_refused" not in self._refused:
            # OpenAI otherwise keeps each request, with the run's data in it.
            settings["openai_store"] = False
        try:
            response = await model_request(
                self._model,
                _as_messages(transcript.prompt),
                model_settings=cast(ModelSettings, settings),
                model_request_parameters=_constrained_to(enforced) if enforced else None,
                instrument=False,
            )
        except Exception as error:
            sent = {"schema_refused": enforced is not None, "store_refused": "openai_store" in settings}
            raise self._adapted_to(failure(error), sent) from None
        transcript.reply = "\n".join(part.content for part in response.parts if isinstance(part, TextPart))
        # The library counts 0 where a server does not say.
        if response.usage.input_tokens or response.usage.output_tokens:
            transcript.input_tokens = response.usage.input_tokens
            transcript.output_tokens = response.usage.output_tokens
        if problem := _UNFINISHED.get(reason := response.finish_reason or ""):
            raise RunError(
                Provider.AgentDecisionProviderSchemaViolation, problem, provider_finish_reason=reason
            )
        if reason == "error":
            raise failure(exceptions.ModelServerError(self._model.model_name, "The reply ended in an error."))
        return model_prompt.decision_in(_final_text(response), schema)

    def _enforceable(self, schema: Object) -> Object | None:
        """The schema as the server is asked to enforce it. With None, it is only in the instructions."""
        if "schema_refused" in self._refused:
            return None
        if self._is_openai:
            schema = model_prompt.with_distinct_first_keys(schema)
        try:
            # This sends nothing. The library knows each API's limits, such as Anthropic's on recursion.
            self._model.prepare_request(None, _constrained_to(schema))
        except (exceptions.ModelRequestRejectedError, exceptions.UserError):
            return None
        return schema

    def _adapted_to(self, error: ModelError, sent: Mapping[str, bool]) -> ModelError:
        """If the server refused a part that a request can do without, later requests leave it out."""
        if sent.get(kind := error.details["provider_error_code"]):
            self._refused.add(kind)
            error.retry = "now"
        return error


def _prompt(request: Object, schema: Object, invalid: InvalidReplyError | None) -> list[Message]:
    prompt = [
        Message("system", model_prompt.instructions(request, schema)),
        Message("user", model_prompt.data(request)),
    ]
    if invalid:
        prompt.append(Message("assistant", model_prompt.earlier_reply(invalid.reply)))
        prompt.append(Message("user", model_prompt.correction(invalid.message)))
    return prompt


def _as_messages(prompt: list[Message]) -> list[ModelMessage]:
    system, data, *later = prompt
    return [
        ModelRequest([SystemPromptPart(system.text), UserPromptPart(data.text)]),
        *(
            ModelResponse([TextPart(text)]) if role == "assistant" else ModelRequest([UserPromptPart(text)])
            for role, text in later
        ),
    ]


def _constrained_to(schema: Object) -> ModelRequestParameters:
    shape = OutputObjectDefinition(model_prompt.without_large_bounds(schema), name="decision", strict=True)
    return ModelRequestParameters(output_mode="native", output_object=shape)


def _final_text(response: ModelResponse) -> str:
    """The text of the last message that is an answer. OpenAI may send `commentary` messages around it."""
    texts = [part for part in response.parts if isinstance(part, TextPart)]
    phases = [(part, (part.provider_details or {}).get("phase")) for part in texts]
    answers = [part for part, phase in phases if phase == "final_answer"]
    answers = answers or [part for part, phase in phases if phase != "commentary"]
    return "".join(part.content for part in answers if part.id == answers[-1].id)
