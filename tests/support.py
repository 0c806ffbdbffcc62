"""Small programs for tests.

A fixture is Touba text, dedented. A line `# file: src/a/b.tb` starts a file, and the first file is the
entry. `$0` is the cursor. A comment of carets marks the characters above it, and `#^^^` marks them from
the `#` on. A lone file that does not mention `module` at the start of a line gets `module app`.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from touba_core.base.codes import Error
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.compiler.linker import program_text
from touba_core.project.disk import file_of
from touba_core.project.workspace import Workspace

ROOT = Path("/no-such-folder/project").absolute()
EXAMPLES = Path(__file__).parent.parent / "examples"

_FILE = re.compile(r"^# file: (.+)\n", re.MULTILINE)
_CARETS = re.compile(r" *(#\^+|# +(\^+)) *(.*)")


def files_of(fixture):
    text = dedent(fixture).lstrip("\n")
    _, *parts = _FILE.split(text)
    if parts:
        return dict(zip(parts[::2], parts[1::2], strict=True))
    has_module_line = re.search(r"^module\b", text.replace("$0", ""), re.MULTILINE)
    return {"src/app.tb": text if has_module_line else f"module app\n\n{text}"}


def write_files(folder, fixture):
    """Puts a fixture on the disk, and returns its entry."""
    files = files_of(fixture)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder / next(iter(files))


@dataclass
class Project:
    workspace: Workspace
    entry: Path
    cursor: FileOffset | None

    @property
    def snapshot(self):
        return self.workspace.snapshot

    @property
    def program(self):
        return self.snapshot.program(self.entry)

    def reports(self):
        return [*self.program.errors, *self.snapshot.advice(self.entry)]

    def text_of(self, span):
        return self.snapshot.source(span.path).text[span.start : span.end]

    def replace(self, old, new, name=None):
        """Edits the one place where `old` stands, as an editor would."""
        path = ROOT / name if name else self.entry
        file = self.snapshot.source(path)
        assert file.text.count(old) == 1
        start = file.text.index(old)
        self.workspace.set_buffer(path, file.edited(start, start + len(old), new))

    def marks(self):
        """Each span under carets, with the words after them."""
        found = []
        for path, file in self.snapshot.files.buffers.items():
            offset = marked_line = 0
            for line in file.text.split("\n"):
                if carets := _CARETS.fullmatch(line):
                    start, end = carets.span(2 if carets[2] else 1)
                    found.append((FileSpan(path, marked_line + start, marked_line + end), carets[3]))
                else:
                    marked_line = offset
                offset += len(line) + 1
        return found

    def show(self, span):
        line, before = self.snapshot.source(span.path).line_at(span.start)
        first_line = self.text_of(span).partition("\n")[0]
        return f"{span.path.relative_to(ROOT)}:{line + 1}:{len(before) + 1} `{first_line}`"


def project(fixture):
    """Holds a fixture in buffers alone."""
    workspace, cursor = Workspace(), None
    files = files_of(fixture)
    for name, text in files.items():
        if "$0" in text:
            cursor = FileOffset(ROOT / name, text.index("$0"))
        workspace.set_buffer(ROOT / name, file_of(ROOT / name, text.replace("$0", "")))
    return Project(workspace, ROOT / next(iter(files)), cursor)


def check(fixture, *, advice=False):
    """The carets must mark every error by its code, and with `advice` every warning and hint too.

    Of a span that covers several lines, they mark the first. Returns the reports.
    """
    loaded = project(fixture)
    reports = [report for report in loaded.reports() if advice or isinstance(report.code, Error)]
    found = sorted(f"{loaded.show(report.span)} {report.code}" for report in reports)
    expected = sorted(f"{loaded.show(span)} {code}" for span, code in loaded.marks())
    assert found == expected, "\n".join(
        [
            "",
            "expected:",
            *expected,
            "found:",
            *(f"{loaded.show(r.span)} {r.code}: {r.message}" for r in reports),
        ]
    )
    return reports


def compiled(fixture):
    """The AIR of a fixture, as a plain JSON value."""
    program = project(fixture).program
    assert program.errors == []
    return json.loads(program_text(program))


def printed(file):
    """A file's text as the leaves of its trees have it."""
    return "".join(leaf.prefix + leaf.text for chunk in file.chunks for leaf in chunk.leaves)
