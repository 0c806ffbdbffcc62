"""One request to a model for each attempt at a decision."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import cast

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
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings

from touba_core.runtime.codes import Provider
from touba_core.runtime.endings import RunError
from touba_core.runtime.hosts import InvalidReplyError, ModelError
from touba_core.runtime.modules.models import notices, output, prompt
from touba_core.runtime.modules.models.failures import failure
from touba_core.runtime.values import Object

_UNFINISHED = {
    "length": "The model's reply was cut off at its limit of tokens.",
    "content_filter": "The model declined to reply.",
}
# The providers behind which OpenAI's own API may stand.
_OPENAI_SYSTEMS = ("openai", "azure")


class ModelProvider:
    is_python_module = False

    def __init__(self, model: Model, provider_name: str) -> None:
        self._model = model
        self.initial_modes: Mapping[str, str] = {}
        self.metadata = {
            "provider_kind": "model",
            "provider_name": provider_name,
            "model_id": model.model_name,
            "prompt_template_id": prompt.TEMPLATE_ID,
        }
        self._is_openai = model.system in _OPENAI_SYSTEMS
        # The `provider_error_code` of each optional part of a request that this server has refused.
        self._refused: set[str] = set()
        self._retirement = notices.retirement(model)
        self._has_warned_of_truncation = False
        # `notice` says this where the user reads it, and the library would print it at each request.
        warnings.filterwarnings("ignore", category=exceptions.DeprecatedModelWarning)

    def notice(self, request: Object, schema: Object) -> str | None:
        found, self._retirement = [self._retirement], None
        if not self._has_warned_of_truncation:
            text = prompt.instructions(request, output.wrapped(schema)) + prompt.data(request)
            found.append(notices.truncation(self._model, text))
            self._has_warned_of_truncation = found[-1] is not None
        return " ".join(filter(None, found)) or None

    async def decide(
        self, request: Object, schema: Object, invalid: InvalidReplyError | None = None
    ) -> object:
        schema = output.wrapped(schema)
        enforced = self._enforceable(schema)
        # The runtime counts every attempt against the run's budget, so only it may retry.
        settings: Object = {"max_retries": 0}
        if self._is_openai and "store_refused" not in self._refused:
            # OpenAI otherwise keeps each request, with the run's data in it.
            settings["openai_store"] = False
        try:
            response = await model_request(
                self._model,
                _messages(request, enforced or schema, invalid),
                model_settings=cast(ModelSettings, settings),
                model_request_parameters=_constrained_to(enforced) if enforced else None,
                instrument=False,
            )
        except Exception as error:
            sent = {"schema_refused": enforced is not None, "store_refused": "openai_store" in settings}
            raise self._adapted_to(failure(error), sent) from None
        if complaint := _UNFINISHED.get(reason := response.finish_reason or ""):
            raise RunError(
                Provider.AgentDecisionProviderSchemaViolation, complaint, provider_finish_reason=reason
            )
        if reason == "error":
            raise failure(exceptions.ModelServerError(self._model.model_name, "The reply ended in an error."))
        return output.decision_in(_final_text(response), schema)

    def _enforceable(self, schema: Object) -> Object | None:
        """The schema as the server is asked to enforce it. With None, it is only in the instructions."""
        if "schema_refused" in self._refused:
            return None
        if self._is_openai:
            schema = output.with_distinct_first_keys(schema)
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


def _messages(request: Object, schema: Object, invalid: InvalidReplyError | None) -> list[ModelMessage]:
    instructions = SystemPromptPart(prompt.instructions(request, schema))
    messages: list[ModelMessage] = [ModelRequest([instructions, UserPromptPart(prompt.data(request))])]
    if invalid:
        messages.append(ModelResponse([TextPart(prompt.earlier_reply(invalid.reply))]))
        messages.append(ModelRequest([UserPromptPart(prompt.correction(invalid.message))]))
    return messages


def _constrained_to(schema: Object) -> ModelRequestParameters:
    shape = OutputObjectDefinition(output.without_large_bounds(schema), name="decision", strict=True)
    return ModelRequestParameters(output_mode="native", output_object=shape)


def _final_text(response: ModelResponse) -> str:
    """The text of the last message that is an answer. OpenAI may send `commentary` messages around it."""
    texts = [part for part in response.parts if isinstance(part, TextPart)]
    phases = [(part, (part.provider_details or {}).get("phase")) for part in texts]
    answers = [part for part, phase in phases if phase == "final_answer"]
    answers = answers or [part for part, phase in phases if phase != "commentary"]
    return "".join(part.content for part in answers if part.id == answers[-1].id)
