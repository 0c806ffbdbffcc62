"""What an edit costs, counted in declarations parsed and checked."""

from dataclasses import dataclass, field

import pytest

from tests.support import ROOT, project
from touba_core.project import module_cache
from touba_core.syntax import source_file

ORCHARD = """
    # file: src/app.tb
    module app

    import function Weigh from farm
    import type Crate from farm

    define Tare as Int = 2

    function Net
        takes gross as Int
        do
            give gross - Tare
        gives Int

    # Sold by weight.
    function Price
        takes crate as Crate
        gives Int
        do
            Weigh
                with crate as crate
                into gross
            Net
                with gross as gross
                into net
            give net * 3

    function Label
        gives Text
        do
            give "pears"
    # file: src/farm.tb
    module farm

    import type Fruit from trees

    type Crate
        fruit is Fruit
        count is Int

    function Weigh
        description "In grams."
        takes crate as Crate
        gives Int
        do
            give crate.count * 150

    function Season
        gives Text
        do
            give "autumn"
    # file: src/trees.tb
    module trees

    type Fruit
        name is Text
"""


@dataclass
class Work:
    parsed: list[str] = field(default_factory=list)
    checked: set[str] = field(default_factory=set)
    links: int = 0


class Meter:
    def __init__(self, monkeypatch):
        self._work = Work()
        self.project = project(ORCHARD)
        assert self.project.reports() == []
        parse_chunk, check_declaration = source_file.parse_chunk, module_cache.check_declaration
        check_links = module_cache.check_links

        def parsing(text):
            self._work.parsed.append(text.partition("\n")[0])
            return parse_chunk(text)

        def checking(chunk, declaration, environment):
            assert declaration.name.text not in self._work.checked
            self._work.checked.add(declaration.name.text)
            return check_declaration(chunk, declaration, environment)

        def linking(entry, modules):
            self._work.links += 1
            return check_links(entry, modules)

        monkeypatch.setattr(source_file, "parse_chunk", parsing)
        monkeypatch.setattr(module_cache, "check_declaration", checking)
        monkeypatch.setattr(module_cache, "check_links", linking)

    def of(self, action):
        self._work = Work()
        action()
        self.project.reports()
        return self._work

    def edit(self, old, new, name=None):
        return self.of(lambda: self.project.replace(old, new, name))

    def errors(self):
        return [(report.code, self.project.text_of(report.span)) for report in self.project.program.errors]


@pytest.fixture
def meter(monkeypatch):
    return Meter(monkeypatch)


@pytest.mark.parametrize(
    "new",
    ["net * 4", "net * ", '"net', "net\n        stop", "nett", "net\n\n        # Why three?\n        give 3"],
)
def test_a_body_edit_costs_that_declaration_alone(meter, new):
    assert meter.edit("net * 3", new) == Work(["function Price"], {"Price"}, links=0)


@pytest.mark.parametrize("new", ["gross - Tare - 100", "Tare - ("])
def test_a_body_edit_spares_callers_though_it_moves_a_later_clause(meter, new):
    assert meter.edit("gross - Tare", new) == Work(["function Net"], {"Net"}, links=0)


def test_a_body_edit_spares_the_modules_that_import_it(meter):
    assert meter.edit("150", "160", "src/farm.tb") == Work(["function Weigh"], {"Weigh"}, links=0)


def test_a_body_that_refers_to_something_new_is_linked_again(meter):
    assert meter.edit("net * 3", "net * Tare") == Work(["function Price"], {"Price"}, links=1)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("module app", "# An orchard.\n\nmodule app", None),
        ("module app", "\ufeffmodule app", None),
        ("by weight", "by the\n# kilogram", None),
        ("function Label", "\n\nfunction Label", None),
        ("\nfunction Label", "function Label", None),
        ("type Crate", "# Wooden.\ntype Crate", "src/farm.tb"),
    ],
)
def test_moving_text_checks_nothing(meter, old, new, name):
    work = meter.edit(old, new, name)
    assert (work.checked, work.links) == (set(), 0)
    assert all(line == "" or line.startswith("#") for line in work.parsed)


def test_a_report_follows_its_text_without_a_new_check(meter):
    meter.edit('"pears"', "404")
    assert meter.edit("# Sold", "# Weighed.\n# Sold").checked == set()
    assert meter.errors() == [("IncompatibleExpressionType", "404")]


def test_a_related_place_follows_its_text_without_a_new_check(meter):
    meter.edit("with crate as crate", "with crate as 1")
    assert meter.edit("type Crate", "# Wooden.\ntype Crate", "src/farm.tb").checked == set()
    [error] = meter.project.program.errors
    assert [meter.project.show(related.span) for related in error.related] == ["src/farm.tb:12:11 `crate`"]


def test_swapping_declarations_in_a_whole_new_text_parses_and_checks_nothing(meter):
    loaded, tare = meter.project, "define Tare as Int = 2\n"
    file = loaded.snapshot.source(loaded.entry)
    text = file.text.replace(f"{tare}\n", "") + f"\n{tare}"
    work = meter.of(lambda: loaded.workspace.set_buffer(loaded.entry, source_file.parse(text, file)))
    assert (work.parsed, work.checked) == ([], set())


def test_an_interface_edit_checks_what_looked_the_name_up(meter):
    work = meter.edit("takes gross as Int", "takes gross as Int, spare as Int")
    assert work == Work(["function Net"], {"Net", "Price"}, links=1)
    assert meter.errors() == [("MissingExplicitCallArgument", "Net")]


def test_an_interface_edit_does_not_spread_past_the_direct_users(meter):
    assert meter.edit("Tare as Int = 2", "Tare as Float = 2").checked == {"Tare", "Net"}


def test_an_interface_edit_reaches_users_in_other_modules(meter):
    assert meter.edit("gives Int", "gives Float", "src/farm.tb").checked == {"Weigh", "Price"}
    assert meter.errors() == [("IncompatibleExpressionType", "gross")]


def test_an_interface_that_nothing_uses_costs_itself(meter):
    assert meter.edit("gives Text", "gives Date", "src/farm.tb").checked == {"Season"}


def test_rewording_a_description_spares_the_callers(meter):
    assert meter.edit("In grams.", "In whole grams.", "src/farm.tb").checked == {"Weigh"}


def test_an_edit_reaches_a_reader_of_a_type_that_it_never_imported(meter):
    meter.edit("gives Text", "takes crate as Crate\n    gives Text")
    meter.edit('"pears"', "crate.fruit.name")
    assert meter.edit("name is", "variety is", "src/trees.tb").checked == {"Fruit", "Label"}
    assert meter.errors() == [("UnknownExpressionField", "name")]


def test_declaring_a_name_checks_what_failed_to_find_it(meter):
    meter.edit('"pears"', "Brand")
    assert meter.edit("# Sold", 'define Brand as Text = "Comice"\n# Sold').checked == {"Brand", "Label"}
    assert meter.errors() == []


def test_declaring_a_name_checks_what_failed_to_import_it(meter):
    meter.edit("import type", "import define Brand from farm\nimport type")
    meter.edit('"pears"', "Brand")
    work = meter.edit("type Crate", 'define Brand as Text = "Comice"\ntype Crate', "src/farm.tb")
    assert work.checked == {"Brand", "Label"}
    assert meter.errors() == []


def test_declaring_a_near_name_updates_the_suggestion(meter):
    meter.edit('"pears"', "Brnad")
    assert meter.edit("# Sold", 'define Brand as Text = "Comice"\n# Sold').checked == {"Brand", "Label"}
    assert [error.help for error in meter.project.program.errors] == ["Did you mean `Brand`?"]


def test_hiding_a_built_in_type_checks_what_wrote_its_name(meter):
    assert meter.edit("# Sold", "enum Text\n    plain\n# Sold").checked == {"Text", "Label"}


def test_removing_a_declaration_checks_its_users(meter):
    assert meter.edit("define Tare as Int = 2\n", "").checked == {"Net"}


def test_a_second_entry_shares_the_checked_modules(meter):
    work = meter.of(lambda: meter.project.snapshot.program(ROOT / "src/farm.tb").errors)
    assert work == Work([], set(), links=1)
