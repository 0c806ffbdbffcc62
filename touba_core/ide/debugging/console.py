"""The commands of the debug console. They start with a colon, as no expression does."""

from __future__ import annotations

from touba_core.debug.debugger import Debugger
from touba_core.debug.errors import DebugError
from touba_core.debug.timeline import Waited
from touba_core.ide.debugging.answers import VERBS, Offer, answer_from, offers
from touba_core.ide.running.wording import question_of, quoted
from touba_core.runtime.trace import now

HELP = """\
Write a Touba expression, or one of these:
:approve [COMMENT], :reject [COMMENT]   decide an approval
:answer TEXT                            answer a question; for another wait, the whole answer as JSON
:reply [JSON], :fail [MESSAGE]          play a tool, in a rehearsal
:choose NUMBER                          play an agent's model, in a rehearsal
:waits                                  list the waits so far
:fork NUMBER ANSWER                     rehearse from that wait with another answer, as in `:fork 1 reject`
:return                                 leave a fork"""


def asking(waited: Waited, *, is_played: bool) -> str:
    """It says whose wait it is, since a fork may end and leave the author at one of the real run."""
    wait = waited.wait
    limit = f", before it expires at {wait.deadline}" if wait.deadline else ""
    question = f"{'Rehearsal' if is_played else 'Real run'}: {question_of(wait._asdict())}"
    ways = map(_way, offers(wait, is_played=is_played))
    return "\n".join([question, f"Answer in the debug console{limit}:", *ways])


def _way(offer: Offer) -> str:
    about = offer.asks or offer.title
    return f"  :{offer.verb} {offer.words}".rstrip() + f"  ({about})" * (about.lower() != offer.verb)


async def obey(debugger: Debugger, line: str) -> str:
    """Returns what to tell the author."""
    verb, words = _split(line.lstrip().removeprefix(":"))
    if any(verb in verbs for verbs in VERBS.values()):
        return _answer(debugger, verb, words)
    match verb:
        case "waits":
            return "\n".join(map(_listed, debugger.timeline.waits.values())) or "There has been no wait."
        case "fork":
            return _fork(debugger, words)
        case "return" if debugger.is_fork:
            await debugger.leave_fork()
            return "Left the fork."
        case "return":
            raise DebugError("This is no fork.")
        case "help":
            return HELP
    raise DebugError("There is no such command. `:help` lists them.")


def _answer(debugger: Debugger, verb: str, words: str) -> str:
    wait = debugger.open_wait().wait
    if wait.deadline and wait.deadline <= now():
        debugger.answer("expired")
        return f"Your answer does not count: the approval expired at {wait.deadline}."
    debugger.answer(answer := answer_from(wait, verb, words, is_played=debugger.is_rehearsal))
    return f"Answered {quoted(answer)}."


def _fork(debugger: Debugger, words: str) -> str:
    number, rest = _split(words)
    waited = next((one for one in debugger.timeline.waits.values() if str(one.number) == number), None)
    if waited is None:
        raise DebugError("`:fork` takes a number from `:waits`, and then an answer, as in `:fork 1 reject`.")
    answer = answer_from(waited.wait, *_split(rest.removeprefix(":")), is_played=True)
    debugger.fork(waited, answer)
    return f"Forked a rehearsal at wait {number}, with {quoted(answer)}. `:return` leaves it."


def _listed(waited: Waited) -> str:
    answer = "It is open." if waited.answer is None else f"The answer was {quoted(waited.answer)}."
    return f"{waited.number}. {question_of(waited.wait._asdict())} {answer}"


def _split(text: str) -> tuple[str, str]:
    first, _, rest = text.strip().partition(" ")
    return first, rest.strip()
