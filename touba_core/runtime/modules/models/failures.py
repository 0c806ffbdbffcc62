"""Sorts the failures of a request to a model: what each is called, and whether another attempt can help.

A server's own words may quote the key or the request, so they are searched and never repeated.
"""

from __future__ import annotations

import math
import re
from contextlib import suppress

from pydantic_ai import exceptions

from touba_core.runtime.codes import Provider
from touba_core.runtime.hosts import ModelError

# By `provider_error_code`, which also chooses the advice in `remedies`.
_COMPLAINTS = {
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
_LONGEST_SEARCHED = 2000


def failure(error: Exception) -> ModelError:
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
        f"The model's server {_COMPLAINTS[kind]}{f' (HTTP {status})' if status else ''}.",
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
        said = _said(getattr(error, "body", None))[:_LONGEST_SEARCHED]
        found = next((name for name, wording in _WORDINGS.items() if wording.match(said)), kind)
        return kind if (status, found) == (500, "store_refused") else found
    return kind


def _said(body: object) -> str:
    """The error's own fields if it has them, since the rest of a body may echo the request."""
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
