"""A project in a git repository, and what its users would see of one version of it."""

import asyncio
import json
import re
import subprocess
from functools import cached_property

from tests.ide.refactorings.meaning.rehearsals import World, without_module
from touba_core.base.codes import Hint
from touba_core.compiler.linker import program_text
from touba_core.ide.project_check import Selection, check_selection
from touba_core.project.discovery import files_under
from touba_core.runner.json_files import HostFile
from touba_core.runner.scenarios.preparation import prepare_scenario
from touba_core.scenarios import playing
from touba_core.scenarios.judging import judge
from touba_core.syntax.formatter.format import format_file

# Long enough for any machine.
_SECONDS = 3600


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def commit(root):
    settings = (
        "user.name=Test",
        "user.email=test@example.com",
        "commit.gpgsign=false",
        "core.autocrlf=false",
    )
    git = ["git", "-C", str(root), *(word for one in settings for word in ("-c", one))]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-q", "-m", "Start"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)


class Version:
    """The project at one moment. Everything is asked of the code behind the commands."""

    def __init__(self, snapshot, root):
        self.snapshot, self.root = snapshot, root
        self.sources = sorted(files_under(snapshot, [root]).paths)
        self._setups = {}

    @cached_property
    def checked(self):
        return check_selection(self.snapshot, Selection([], {self.root: self.sources}))

    def shown(self, report):
        line = self.snapshot.source(report.span.path).line_at(report.span.start)[0] + 1
        return f"{report.span.path.relative_to(self.root)}:{line} {report.code}: {report.message}"

    @cached_property
    def leftovers(self):
        """The imports and permissions that nothing needs. An unused import may bring a `limits run`."""
        limited = {path for path in self.sources if self.snapshot.outline(path).limits}
        reports = (
            one
            for path in self.sources
            for one in self.snapshot.advice(path)
            if one.code != Hint.UnusedImport or limited <= {path}
        )
        return [
            one for one in reports if one.code in (Hint.UnusedImport, Hint.UnusedUses, Hint.UnusedMemoryScope)
        ]

    @cached_property
    def unformatted(self):
        def is_tidy(file):
            has_mixed_line_ends = 0 < file.text.count("\r\n") < file.text.count("\n")
            return not (format_file(file).changes or has_mixed_line_ends)

        return {path for path in self.sources if not is_tidy(self.snapshot.source(path))}

    @cached_property
    def comments(self):
        chunks = (chunk for path in self.sources for chunk in self.snapshot.source(path).chunks)
        between = "\n".join(leaf.prefix for chunk in chunks for leaf in chunk.leaves)
        return {one.strip() for one in re.findall(r"#.*", between)}

    def failures_of(self, path, text=None):
        """Why a scenario does not pass."""
        file = HostFile(path, "scenario", text or self.snapshot.files.text(path))
        case = prepare_scenario(self.snapshot, file)
        if not isinstance(case, list):
            case = case.findings(asyncio.run(judge(case.stage(_SECONDS), case.scenario)))
        return [one.message for one in case]

    def setup(self, source):
        if source not in self._setups:
            manifest = self.snapshot.files.text(self.root / "touba.manifest.json")
            air = program_text(self.snapshot.program(source))
            self._setups[source] = playing.ScenarioSetup(
                air, manifest if isinstance(manifest, str) else None, _SECONDS
            )
        return self._setups[source]

    @cached_property
    def declarations(self):
        """The file and the ref of each declaration, by its kind and name."""
        items = (item for path in self.sources for item in self.snapshot.program(path).entry.items())
        return {without_module(str(item.ref)): (item.path, str(item.ref)) for item in items if item.ref}

    @cached_property
    def callers(self):
        """Each agent with each caller that it admits."""
        return {
            (agent["name"], without_module(caller["caller_ref"]))
            for path in {path for name, (path, _) in self.declarations.items() if name.startswith("agent ")}
            for agent in json.loads(self.setup(path).air)["definitions"]["agents"]
            for caller in agent.get("callable_by", ())
        }

    def rehearse(self, source, name, seed):
        """Runs a declaration in the program of this file, or in its own if that no longer links it."""
        home, ref = self.declarations[name]
        is_linked = source in self.sources and f'"id": "{ref}"' in self.setup(source).air
        return World(self.setup(source if is_linked else home), seed).run(ref)
