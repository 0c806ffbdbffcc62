"""`touba explain`: the language guide, any page of the manual, or the entry of a code, with no network."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection

import click

from touba_core.base.diagnostic import shortened
from touba_core.base.spelling import closest
from touba_core.base.terminal import is_terminal
from touba_core.cli.console import Refusal, command_line, write_output
from touba_core.cli.explain.manual import Page, Section, entries, pages, with_links_as_commands

_GUIDE = "language"
_MAIN_TOPICS = {
    "tour": "a tour of the language, which builds one program step by step",
    _GUIDE: "the reference: all of the language on one page, and what it does not have",
    "handlers": "how to write the code behind a tool",
}


def _topics_starting_with(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in (*pages(), *sorted(entries())) if name.startswith(typed)]


@click.command()
@click.argument("topic", required=False, shell_complete=_topics_starting_with)
@click.argument("section", nargs=-1)
def explain(topic: str | None, section: tuple[str, ...]) -> None:
    """Explain an error code or the language, offline.

    TOPIC is the code of an error or a warning, `tour`, `language`, `handlers`, another page of the manual, or
    a word of the language, such as `parallel`. SECTION picks a part of a page by its heading. With no TOPIC,
    this prints the language reference and lists the pages.
    """
    if _GUIDE not in pages():
        raise Refusal("This installation has no manual. Install touba-lsp again.")
    if topic is None:
        markdown = f"{_readable(pages()[_GUIDE].text, pages()[_GUIDE])}\n\n{_topics()}"
    else:
        markdown = _explanation(topic, " ".join(section))
    if is_terminal(sys.stdout):
        # Imported here because a pipe does not need it, and it takes longer than all the rest.
        from touba_core.cli.explain.markdown import draw

        draw(markdown)
    else:
        write_output(f"{markdown}\n")


def _explanation(topic: str, heading: str) -> str:
    asked, guide = f"{topic} {heading}".strip(), pages()[_GUIDE]
    on_word = _section_on_word(guide, asked)
    # `limits` is a page, but `limits run` is a declaration.
    if (name := _spelt_like(topic.removesuffix(".md"), pages())) and not (heading and on_word):
        page = pages()[name]
        return _readable(_section(page, heading).text if heading else page.text, page)
    # A code is often pasted with what a report prints around it, as in `error[AstError]:`.
    pasted = re.search(r"\[(\w+)\]", asked)
    if code := _spelt_like(pasted[1] if pasted else asked, entries()):
        parts = (f"*{entry.place}*\n\n{_readable(entry.text, entry.page)}" for entry in entries()[code])
        return f"# {code}\n\n" + "\n\n---\n\n".join(parts)
    if on_word:
        return _readable(on_word.text, guide)
    raise Refusal(
        f"There is no code or topic `{shortened(asked)}`.",
        *_suggestions(asked, [*entries(), *pages()]),
        f"`{command_line('explain')}` prints the language reference, and lists the topics at its end.",
    )


def _section(page: Page, heading: str) -> Section:
    by_anchor = {section.anchor: section for section in reversed(page.sections)}
    if anchor := _spelt_like(heading, by_anchor):
        return by_anchor[anchor]
    containing = [section for section in page.sections if _plain(heading) in _plain(section.title)]
    if len(containing) == 1:
        return containing[0]
    chapters = [section for section in page.sections if section.level == 2]
    problem = "several sections that match" if containing else "no section"
    raise Refusal(
        f"The page `{page.name}` has {problem} `{shortened(heading)}`. Choose from:",
        *(f"  {section.anchor}" for section in containing or chapters or page.sections),
    )


def _section_on_word(guide: Page, word: str) -> Section | None:
    """The section whose subject is a word of the language: it is in the heading, or in a first column."""
    as_code = re.compile(rf"`{re.escape(word)}(?!\w)", re.IGNORECASE)
    by_title = (one for one in guide.sections if as_code.search(one.title) or one.anchor == word.lower())
    by_row = (
        one for one in guide.sections if any(as_code.search(next(iter(row.values()))) for row in one.rows())
    )
    return (next(by_title, None) or next(by_row, None)) if word else None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _spelt_like(asked: str, names: Collection[str]) -> str | None:
    """The name that differs from what was asked only in case and punctuation."""
    return next((name for name in names if _plain(name) == _plain(asked)), None)


def _suggestions(asked: str, names: Collection[str]) -> list[str]:
    near = closest(asked, names)
    return ["Did you mean one of these?", *(f"  {name}" for name in near)] if near else []


def _readable(text: str, page: Page) -> str:
    return with_links_as_commands(text, page, command_line("explain")).strip()


def _topics() -> str:
    command = command_line("explain")
    others = ", ".join(f"`{name}`" for name in pages() if name not in _MAIN_TOPICS)
    return "\n".join(
        [
            "# More topics\n",
            *(f"- `{command} {name}`: {about}." for name, about in _MAIN_TOPICS.items()),
            f"- `{command} CODE`: what an error or a warning means, and what to do about it.",
            f"- `{command} WORD`: the part of the reference on a word such as `parallel` or `join`.",
            f"- `{command} PAGE [SECTION]`: another page of the manual: {others}.",
        ]
    )
