"""Starting a run, and resuming, retrying or cancelling a stored one. It loads the whole runtime."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.runner.forms import Form, result_form
from touba_core.runner.history import JournalSummary
from touba_core.runtime.human.answers import MAX_COMMENT as MAX_COMMENT
from touba_core.runtime.options import Controls as Controls
from touba_core.runtime.options import Options as Options
from touba_core.runtime.outcome import Write
from touba_core.runtime.program import LoadedProgram
from touba_core.runtime.retry import WriteOutcome as WriteOutcome
from touba_core.runtime.runs import ExpectedRun as ExpectedRun
from touba_core.runtime.runs import Start as Start
from touba_core.runtime.runs import cancel as cancel
from touba_core.runtime.runs import dry_run as dry_run
from touba_core.runtime.runs import refused as refused
from touba_core.runtime.runs import resume as resume
from touba_core.runtime.runs import retry as retry
from touba_core.runtime.runs import retryable as retryable
from touba_core.runtime.runs import start as start
from touba_core.runtime.tools.process import kill_all_handlers as kill_all_handlers


class UnsettledWrite(NamedTuple):
    """A write that a retry cannot safely send again, with the form for the result that it had."""

    write: Write
    form: Form


def unsettled_writes(listed: JournalSummary, program: LoadedProgram) -> list[UnsettledWrite]:
    writes = (write for write in listed.open_writes if write.needs_outcome)
    return [UnsettledWrite(write, result_form(program, write.tool_ref)) for write in writes]
