"""Analysing the programs of a folder together gives what analysing each one alone does."""

import gc
import random
from collections import Counter
from contextlib import chdir

from click.testing import CliRunner

from tests.authority.analysed import TAKES, agent, approve, block, call, composer, on, parallel
from tests.authority.repository import Repository
from touba_core.air.digest import render
from touba_core.authority.analysis import Analysis
from touba_core.base.codes import Warn
from touba_core.base.refs import module_of
from touba_core.cli import authority as command
from touba_core.cli.main import main
from touba_core.compiler import lower_declarations
from touba_core.compiler.linker import LoweringCache, compile_program
from touba_core.project.workspace import Workspace
from touba_core.review import shared_analysis
from touba_core.review.analyses import WarningSet
from touba_core.review.reports import RowBuilder, entry_json
from touba_core.runtime.options import Options

FOLDERS, MODULES = 24, 6
OPTIONS = Options(max_loop_iterations=9, max_agent_steps=2)
BUDGETS = ["max_steps", "max_tool_calls", "max_agent_invocations", "max_provider_calls"]


def module_text(chance, names, at):
    """A module that imports some of those before it, and may set budgets or bound a list."""
    own = names[at].title()
    others = [name for name in chance.sample(names[:at], at) if chance.random() < 0.5]
    imports = [(kind, f"{stem}{name.title()}", name) for name in others for kind, stem in KINDS]
    imports = [one for one in imports if chance.random() < 0.5]
    text = f"module {names[at]}\n" + "".join("import {} {} from {}\n".format(*one) for one in imports)
    if chance.random() < 0.4:
        text += f"limits run\n    {chance.choice(BUDGETS)} as {chance.randint(1, 12)}\n"
    length = chance.choice(["", " length 1..3", " length 2..5"])
    text += f"type Basket{own}\n    {(field := chance.choice(['items', 'lines']))} is List of Int{length}\n"
    text += f"tool Pay{own}\n{TAKES}" + "    human.approve\n" * (chance.random() < 0.2)
    text += f"tool Fetch{own}\n    takes n as Int\n    gives Basket{own}\n"
    callees = [f"Pay{own}", *(name for kind, name, _ in imports if kind in ("skill", "tool"))]

    def statement(name):
        callee = chance.choice(callees)
        fetch = call(f"Fetch{own}", f"{name}_basket")
        return chance.choice(
            [
                *[call(callee, name)] * 3,
                approve(name, f'role as "{own}"'),
                approve(name, 'distinct_from as "previous"') + on("rejected", "give n\n"),
                block("if n > 0", call(callee, name)),
                fetch + block(f"for {name}_item in {name}_basket.{field}", call(callee, name)),
                fetch + parallel(callee, name, f"{name}_basket.{field}", 7),
            ]
        )

    for header in (f"skill Help{own}", f"skill Do{own}", f"strategy Run{own}"):
        if header.startswith("strategy"):
            allowed = [f"strategy Run{own}"]
            text += agent(f"Clerk{own}", chance.choice(callees), *allowed)
            # Recursion is allowed only in what no other module imports.
            callees += [f"Clerk{own}", f"Run{own}"]
        body = [statement(f"v{number}") for number in range(chance.randint(1, 4))]
        handler = block("on failure handler", f"fallback {chance.choice(callees)}\n")
        has_handler = header.startswith("skill") and chance.random() < 0.3
        uses = " ".join([*callees, f"Fetch{own}"])
        text += composer(header, *body, uses=uses, after=handler * has_handler)
        callees += [header.split()[1]] * header.startswith("skill")
    return text


KINDS = [("skill", "Do"), ("skill", "Help"), ("tool", "Pay"), ("type", "Basket")]


def write_folder(chance, folder):
    """Two projects whose modules have the same names. Some files are only imported, and not asked for."""
    files = []
    for project in ["one", "two"][: chance.choice([1, 1, 2])]:
        names = chance.sample(["ash", "beech", "cedar", "elm", "fir", "oak"], MODULES)
        (folder / project / "src").mkdir(parents=True)
        for at, name in enumerate(names):
            # An entry that nothing imports may have any file name.
            stem = "main" if at == MODULES - 1 and chance.random() < 0.3 else name
            files.append(path := folder / project / f"src/{stem}.tb")
            path.write_text(module_text(chance, names, at))
    return sorted(chance.sample(files, chance.choice([len(files), len(files) // 2])))


def told(ref, path, analysis, sources):
    return repr((path, entry_json(analysis, ref), RowBuilder(analysis, sources).entry(ref)))


def test_the_shared_analysis_equals_that_of_each_program(tmp_path):
    seen = Counter()
    for seed in range(FOLDERS):
        files = write_folder(random.Random(seed), tmp_path / str(seed))
        programs = list(map(Workspace().snapshot.program, files))
        expected, warnings = [], WarningSet()
        for program in programs:
            assert [error.message for error in program.errors] == []
            alone = Analysis(compile_program(program), None, OPTIONS)
            paths = {ref: program.modules[module_of(ref)].path for ref in alone.starts}
            own = {
                ref: path for ref, path in paths.items() if path == program.entry.path or path not in files
            }
            expected += (told(ref, path, alone, program) for ref, path in own.items())
            alone.starts, alone.entries = list(own), [ref for ref in alone.entries if ref in own]
            warnings.add(alone, program)
            warnings.count_callers(alone, program)

        entries, found, _ = shared_analysis.analyse_together(((one, None) for one in programs), OPTIONS)
        assert list(dict.fromkeys(told(*one) for one in entries)) == list(dict.fromkeys(expected)), seed
        assert set(found) == set(warnings), seed

        linkers, documents = {one.sources for one in entries}, {one.analysis.calls for one in entries}
        seen["names that mean two files"] += len(linkers) > 1
        seen["fields that disagree"] += len(documents) > len(linkers)
        seen["budgets that differ"] += len({one.analysis for one in entries}) > len(documents)
        seen["sharing"] += len(documents) < len(files)
        seen["imported entries"] += any(one.path not in files for one in entries)
        seen.update({one.code for one in found})
    assert len(seen) == 7
    assert min(seen.values()) >= 3
    assert {Warn.BudgetTooSmall, Warn.NoPreviousApproval} <= seen.keys()


def test_a_lowering_cache_changes_no_document(tmp_path):
    for seed in range(4):
        files, shared = write_folder(random.Random(seed), tmp_path / str(seed)), LoweringCache()
        for program in map(Workspace().snapshot.program, files):
            assert render(compile_program(program, shared)) == render(compile_program(program))


def test_a_chain_is_lowered_and_analysed_once(tmp_path, monkeypatch):
    (tmp_path / "m0.tb").write_text(f"module m0\ntool Do0\n{TAKES}")
    for n in range(1, 20):
        header = f"module m{n}\nimport {'skill' if n > 1 else 'tool'} Do{n - 1} from m{n - 1}\n"
        skill = composer(f"skill Do{n}", call(f"Do{n - 1}", "done"), uses=f"Do{n - 1}")
        (tmp_path / f"m{n}.tb").write_text(f"{header}limits run\n    max_steps as {100 - n}\n{skill}")
    counts = Counter()

    def count(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: counts.update([name]) or real(*given))

    count(lower_declarations, "_declaration")
    count(shared_analysis, "Analysis")
    with chdir(tmp_path):
        done = CliRunner().invoke(main, ["authority", "."], catch_exceptions=False)
    assert done.stdout.count("Do0, with no approval") == 19
    assert counts == {"_declaration": 20, "Analysis": 1}


def test_the_collector_runs_while_the_solver_may(tmp_path, monkeypatch):
    """Only it frees an entry's encodings, and a comparison of hundreds of entries would take gigabytes."""
    states, real = [], command.compare
    monkeypatch.setattr(command, "compare", lambda *given: states.append(gc.isenabled()) or real(*given))
    with chdir(Repository(tmp_path / "project").root):
        CliRunner().invoke(main, ["authority", "src", "--against", "HEAD"], catch_exceptions=False)
    assert (states, gc.isenabled(), gc.get_freeze_count()) == ([True], True, 0)
