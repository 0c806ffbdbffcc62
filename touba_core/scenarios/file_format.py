"""The format of a `*.scenario.json` file. People keep these, so version 1 may only gain optional keys."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from touba_core.base.diagnostic import listing
from touba_core.base.refs import ref_kind
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest.base_models import Closed, Count, NonBlank, Positive, RuleError, RunLimits, matching
from touba_core.runtime.errors import BY_NAME

VERSION = "touba-scenario-v1"

STOP_REASONS = (
    *("explicit_stop", "human_approval_rejected", "human_approval_expired", "human_approval_cancelled"),
    *("human_approval_pending", "user_input_pending", "rehearsal_reply_pending"),
)
_REASONS = {"success": ("completed",), "stopped": STOP_REASONS, "failure": tuple(map(str, BY_NAME))}


def _known_code(code: str) -> str:
    if code not in BY_NAME:
        raise RuleError(f"No failure has this code. {did_you_mean(nearest(code, BY_NAME)) or ''}".strip())
    return code


def _repeats(times: object) -> object:
    if times != "any" and not (type(times) is int and times >= 1):
        raise RuleError('`times` must be at least 1, or `"any"`.')
    return times


_Code = Annotated[str, AfterValidator(_known_code)]
_Times = Annotated[
    object,
    AfterValidator(_repeats),
    WithJsonSchema({"oneOf": [{"type": "integer", "minimum": 1}, {"const": "any"}]}),
]
_RelativePath = Annotated[
    str, matching(r"[^/\x00-\x1f][^\x00-\x1f]*", "This must be a path relative to the scenario's folder.")
]

# A name of the program could be renamed, so a placeholder must not look like one.
_Placeholder = Annotated[
    str,
    matching(
        r"[A-Za-z0-9_]*[^A-Za-z0-9_\s]\S*",
        "A placeholder has no spaces, and has a character that no name has, as in `<any>`.",
    ),
]


class Reply(Closed):
    # A reply has exactly one of these keys, or else `failure` or `halted`.
    outcomes: ClassVar[tuple[str, ...]] = ()

    when: dict[str, Any] = Field(
        default_factory=dict,
        description="Use this reply only for these arguments. An `ask` has a `prompt`, and an approval "
        "statement a `context` and a `role`. A key that is left out, at any depth, matches anything.",
    )
    branch: list[Count] | None = Field(
        None,
        description="Use this reply only in this branch of `parallel`: the item's index from 0, and one "
        "more for each nested group. It is for branches that `when` cannot tell apart.",
    )
    times: _Times = Field(
        1, description="How often this reply must be used. `any` allows any number, even 0."
    )
    id: NonBlank | None = Field(
        None, description="A name for this reply, for the `after` of others. Several replies may share one."
    )
    after: list[NonBlank] = Field(
        default_factory=list,
        description="The ids of the replies that must have been used before this one. What other branches "
        "of the same `parallel` do does not count.",
    )
    failure: _Code | None = Field(
        None,
        description="Fail with this runtime error code instead of replying.",
        examples=["ToolHandlerTimeout", "AgentDecisionProviderTimeout", "AgentDecisionProviderUnavailable"],
    )

    halted: Literal[True] | None = Field(
        None, description="In `parallel`, another branch ends the group before this one is served."
    )

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        keys = (*self.outcomes, "failure", "halted")
        if len(self.model_fields_set.intersection(keys)) != 1:
            raise RuleError(f"This reply must have exactly one of {listing(keys, 'or')}.")
        return self


class HandlerError(Closed):
    code: str | None = Field(None, description="The handler's own name for the error.")
    message: str | None = Field(None, description="The handler's message.")


class ToolReply(Reply):
    outcomes = ("value", "error")

    value: Any = Field(None, description="What the tool gives.")
    error: HandlerError | None = Field(
        None, description="The handler reports an error, and the call fails with `ToolHandlerReportedError`."
    )
    may_have_written: bool | None = Field(
        None,
        description="The call fails but its write may have been made, so `on failure` does not catch it. "
        "By default, this is true for a `failure` of a tool that the manifest marks as an external write.",
    )

    @model_validator(mode="after")
    def _fails_if_unsure(self) -> Self:
        if self.may_have_written and not (self.error or self.failure):
            raise RuleError("This goes with `error` or `failure`.", "may_have_written", is_on_key=True)
        return self


class Choice(Closed):
    call: str = Field(description="The ref of the capability that runs.")
    arguments: Any = Field(
        None, description="The arguments by parameter. By default, they are passed by name."
    )


class AgentReply(Reply):
    outcomes = ("call", "answer", "review", "list_capabilities", "give_up")

    call: str | None = Field(None, description="The model chooses the capability with this ref.")
    arguments: Any = Field(None, description="The arguments of `call`. By default, they are passed by name.")
    answer: Any = Field(None, description="The model answers, and the agent gives this.")
    review: Any = Field(None, description="The model asks a person for a review, with this prompt.")
    list_capabilities: Literal[True] | None = Field(
        None, description="The model asks for its capabilities' descriptions, which costs a provider call."
    )
    give_up: NonBlank | None = Field(
        None, description="The model has used up its steps and cannot answer, for this reason."
    )

    @model_validator(mode="after")
    def _calls_if_it_has_arguments(self) -> Self:
        if "arguments" in self.model_fields_set and self.call is None:
            raise RuleError("This goes with `call`.", "arguments", is_on_key=True)
        return self


class ExpectedPolicy(Closed):
    role: str | None = Field(None, description="The role that the signer must hold.")
    distinct_from: Literal["initiator", "previous", "initiator_and_previous"] | None = Field(
        None, description="Whom the signer must differ from."
    )
    exclude_signers: str | None = Field(None, description="The rule that excludes some people from signing.")
    timeout_ms: Positive | None = Field(None, description="How long the request stays open.")


class ApprovalReply(Reply):
    outcomes = ("decision",)

    policy: ExpectedPolicy = Field(
        default_factory=ExpectedPolicy,
        description="Use this reply only for an approval with this policy. A key that is left out matches "
        "anything.",
    )
    decision: Literal["approved", "rejected", "expired", "cancelled", "pending"] | None = Field(
        None, description="The decision on the request. With `pending` there is none, and the run waits."
    )
    comment: str | None = Field(None, description="What the signer writes.")
    subject_ref: NonBlank | None = Field(
        None,
        description="Who signs. By default, someone who meets the policy. `initiator` started the run.",
    )
    roles: list[NonBlank] | None = Field(None, description="The signer's roles. By default, the policy's.")
    excluded_signers: list[NonBlank] | None = Field(
        None, description="The people that `exclude_signers` rules out."
    )


class QuestionReply(Reply):
    outcomes = ("answer",)

    answer: str | None = Field(None, description="What the person types.")


class ExpectedCall(Closed):
    to: str = Field(description="The ref of a tool, agent, skill, strategy or function.")
    arguments: dict[str, Any] = Field(
        default_factory=dict,
        description="Count only a tool's calls with these arguments. A key left out matches anything.",
    )
    times: Count | None = Field(None, description="The exact number of calls. By default, at least one.")


class Expectation(Closed):
    status: Literal["success", "stopped", "failure"] = Field(description="How the run must end.")
    reason: str | None = Field(
        None,
        description="The failure's code, or why the run stops. It is required except for a success.",
        examples=[*STOP_REASONS, *_REASONS["failure"]],
    )
    result: Any = Field(
        None, description="What the entry must give. A key that is left out matches anything."
    )
    messages: list[str] | None = Field(None, description="The text of every `show`, in order.")
    calls: list[ExpectedCall] = Field(
        default_factory=list, description="Calls that must happen, in any order."
    )
    never: list[str] = Field(default_factory=list, description="The refs of what must not be called at all.")

    @model_validator(mode="after")
    def _is_one_ending(self) -> Self:
        reasons = _REASONS[self.status]
        # Otherwise a typo in the inputs would pass for the failure that was meant.
        if self.reason is None and self.status != "success":
            raise RuleError(
                f"The status `{self.status}` needs a `reason`, so that a different ending cannot pass.",
                "status",
            )
        if self.reason not in (None, *reasons):
            near = did_you_mean(nearest(self.reason or "", reasons)) or ""
            raise RuleError(
                f"No run with the status `{self.status}` has this reason. {near}".strip(), "reason"
            )
        if "result" in self.model_fields_set and self.status != "success":
            raise RuleError("Only a success has a result.", "result", is_on_key=True)
        return self


class Limits(RunLimits):
    max_loop_iterations: Positive | None = Field(None, description="Iterations of one loop. By default, 100.")
    max_agent_steps: Positive | None = Field(None, description="Steps of one agent. By default, 8.")
    max_items: Positive | None = Field(None, description="Items of one `parallel`. By default, 1,024.")
    max_branches: Positive | None = Field(None, description="Branches at once. By default, 1,024.")


class Scenario(Closed):
    json_schema: str | None = Field(None, alias="$schema", description="For editors. It has no effect.")
    scenario_version: Literal["touba-scenario-v1"] = Field(description="The version of this file's format.")
    description: str | None = Field(None, description="What this scenario shows, in a sentence.")
    any_text: _Placeholder | None = Field(
        None,
        description="A placeholder that stands for any text, alone or within a longer one, in this file's "
        "`when`, `policy`, `result`, `messages` and the `arguments` of `calls`.",
        examples=["<any>"],
    )
    skip_live: NonBlank | None = Field(
        None,
        description="Why this scenario is skipped in a test with a live model.",
        examples=["It scripts a model that misbehaves."],
    )
    program: _RelativePath = Field(description="The `.tb` file to run, relative to this file's folder.")
    manifest: _RelativePath | None = Field(
        None,
        description="A manifest whose grants, constraints, approvals and limits apply, relative to this "
        "file's folder. Its handlers are never started.",
    )
    entry: str = Field(description="The ref of the strategy, skill, function, tool or trigger that starts.")
    inputs: dict[str, Any] = Field(
        default_factory=dict,
        description="The inputs by parameter. For a trigger, its event's `arguments`.",
    )
    payload: Any = Field(None, description="For a request trigger, the body of the request.")
    limits: Limits = Field(default_factory=Limits, description="The host's limits for this run.")
    agents: dict[str, list[AgentReply]] = Field(
        default_factory=dict, description="By agent, what its model decides, step by step."
    )
    choices: dict[str, Choice] = Field(
        default_factory=dict,
        description="By agent, the one capability that it runs with no model deciding.",
    )
    tools: dict[str, list[ToolReply]] = Field(default_factory=dict, description="By tool, what it replies.")
    approvals: dict[str, list[ApprovalReply]] = Field(
        default_factory=dict,
        description="By the strategy, skill, tool or agent that asks, what people decide.",
    )
    questions: dict[str, list[QuestionReply]] = Field(
        default_factory=dict, description="By the strategy or skill that has the `ask`, what people answer."
    )
    expect: Expectation = Field(description="What must be true when the run has ended.")

    @model_validator(mode="after")
    def _has_a_trigger_for_its_payload(self) -> Self:
        if "payload" in self.model_fields_set and ref_kind(self.entry) != "trigger":
            raise RuleError("Only a trigger takes a `payload`. Use `inputs`.", "payload", is_on_key=True)
        return self
