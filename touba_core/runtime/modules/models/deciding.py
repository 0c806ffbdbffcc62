"""One request to a model for each attempt at a decision."""

from __future__ import annotations

from collections.abc import Mapping

from pydantic_ai import exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, SystemPromptPart, UserPromptPart
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from touba_core.runtime.codes import Provider
from touba_core.runtime.endings import RunError
from touba_core.runtime.modules.models import output, prompt
from touba_core.runtime.values import Object

_COMPLAINTS: dict[type[Exception], str] = {
    exceptions.ModelAuthenticationError: "does not accept the key",
    exceptions.ModelNotFoundError: "has no such model",
    exceptions.ModelContextWindowExceededError: "finds the request too long for the model",
    exceptions.ModelSchemaTooComplexError: "finds the agent's types too complex",
    exceptions.ModelQuotaExceededError: "says that the quota is used up",
    exceptions.ModelRateLimitError: "limits the rate of requests",
    exceptions.ModelConnectionError: "cannot be reached",
    exceptions.ModelHTTPError: "refused the request",
}
_UNFINISHED = {
    "length": "The model's reply was cut off at its limit of tokens.",
    "content_filter": "The model declined to reply.",
}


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

    async def decide(self, request: Object, schema: Object) -> object:
        schema = output.wrapped(schema)
        told = ModelRequest(
            [SystemPromptPart(prompt.instructions(request, schema)), UserPromptPart(prompt.data(request))]
        )
        try:
            response = await model_request(
                self._model,
                [told],
                # The runtime counts every attempt against the run's budget, so only it may retry.
                model_settings={"max_retries": 0},
                model_request_parameters=self._constrained_to(schema),
                instrument=False,
            )
        except Exception as error:
            raise _failure(error) from None
        if complaint := _UNFINISHED.get(response.finish_reason or ""):
            raise RunError(Provider.AgentDecisionProviderSchemaViolation, complaint)
        return output.decision_in(response.text or "")

    def _constrained_to(self, schema: Object) -> ModelRequestParameters:
        """Where the API cannot enforce the schema, the model still has it in its instructions."""
        shape = OutputObjectDefinition(output.without_large_bounds(schema), name="decision", strict=True)
        parameters = ModelRequestParameters(output_mode="native", output_object=shape)
        try:
            # This sends nothing. The library knows each API's limits, such as Anthropic's on recursion.
            self._model.prepare_request(None, parameters)
        except (exceptions.ModelRequestRejectedError, exceptions.UserError):
            return ModelRequestParameters()
        return parameters


def _failure(error: Exception) -> RunError:
    """A server's own words may quote the key or the request, so none is repeated."""
    if isinstance(error, exceptions.ModelTimeoutError):
        return RunError(Provider.AgentDecisionProviderTimeout, "The model's server did not answer in time.")
    complaints = (text for kind, text in _COMPLAINTS.items() if isinstance(error, kind))
    status = f" (HTTP {error.status_code})" if isinstance(error, exceptions.ModelHTTPError) else ""
    message = f"The model's server {next(complaints, 'gave no usable response')}{status}."
    return RunError(Provider.AgentDecisionProviderUnavailable, message)
