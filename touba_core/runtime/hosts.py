"""The trusted code that a run may call: whoever decides for agents, and whoever vouches for signers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from touba_core.runtime.values import Object


class DecisionProvider(Protocol):
    @property
    def metadata(self) -> Mapping[str, str] | None: ...

    @property
    def initial_modes(self) -> Mapping[str, str]:
        """By the ref of an agent."""

    # Whether a late answer is `PythonHostTimeout`, which is not retried.
    @property
    def is_python_module(self) -> bool: ...

    async def decide(self, request: Object, schema: Object) -> object:
        """`schema` describes the decisions that the request allows. Calls may overlap, and may be cancelled.

        A `RunError` keeps its code. Any other exception is `AgentDecisionProviderUnavailable`, and its text
        is never shown.
        """


class ApprovalHost(Protocol):
    async def initiator(self, facts: Object | None) -> object:
        """Who started the run, or None. A resume passes no facts, and gets only a fixed identity."""

    async def attest(self, question: Object) -> object:
        """`question` has `request`, `decision` and `evidenceRef`."""
