"""The runtime's plain values that front ends pass around. They load pydantic, so import them late."""

from touba_core.runtime.cancellation import COMMAND_LINE as COMMAND_LINE
from touba_core.runtime.cancellation import KILL_SWITCH as KILL_SWITCH
from touba_core.runtime.cancellation import SIGNAL as SIGNAL
from touba_core.runtime.cancellation import Cancellation as Cancellation
from touba_core.runtime.errors import Admission as Admission
from touba_core.runtime.errors import AdmissionError as AdmissionError
from touba_core.runtime.errors import Authority as Authority
from touba_core.runtime.errors import Business as Business
from touba_core.runtime.errors import Handler as Handler
from touba_core.runtime.outcome import ApprovalContext as ApprovalContext
from touba_core.runtime.outcome import CallContext as CallContext
from touba_core.runtime.outcome import DecisionContext as DecisionContext
from touba_core.runtime.outcome import Failure as Failure
from touba_core.runtime.outcome import Outcome as Outcome
from touba_core.runtime.outcome import Wait as Wait
from touba_core.runtime.outcome import Write as Write
from touba_core.runtime.state.exchanges import Exchange as Exchange
from touba_core.runtime.tracebacks.parsing import Place as Place
from touba_core.runtime.tracebacks.reporting import Traceback as Traceback
from touba_core.runtime.values import Object as Object
from touba_core.runtime.values import Value as Value
