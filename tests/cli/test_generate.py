"""`touba test --generate`."""

import json

from tests.cli.command import touba
from tests.scenarios.bank import payment, write_bank

SHOP = """module shop

type Order
    cents is Int min 1

tool Pay
    takes cents as Int
    gives Text

skill Unused
    gives Int
    do
        give 1

strategy Buy
    takes order as Order
    gives Text
    uses Pay
    do
        if order.cents < 1
            show
                with message as "Free."
            give "free"
        if order.cents > 5000  # Large ones need a signature.
            human.approve
                with context as order
                with role as "manager"
                into _approval
                on rejected
                    give "declined"
        Pay
            with cents as order.cents
            into receipt
        give receipt
"""


def files_in(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_project_with_no_scenario_gets_them_once(tmp_path):
    root = tmp_path / "shöp 1"
    (root / "scenarios").mkdir(parents=True)
    (root / "shop.tb").write_text(SHOP)
    done = touba("test", "--generate", "scenarios", cwd=root)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.partition("\n\n")[2].splitlines()[:4] == [
        "Wrote 3 new scenarios.",
        "Cannot be taken:",
        "  shop.tb:13:9: No entry calls `Unused`.",
        "  shop.tb:20:9: There is no run in which `order.cents < 1` is true.",
    ]
    assert done.stdout.endswith("5 of 6 branches. --coverage lists the rest.\n3 passed, 0 failed.\n")
    written = files_in(root / "scenarios")
    assert sorted(name.partition(".")[0] for name in written) == [
        "buy-approved-by-manager",
        "buy-rejected-by-manager",
        "buy-unless-order-cents-over-5000",
    ]
    rejected = json.loads(written["buy-rejected-by-manager.scenario.json"])
    assert (rejected["program"], rejected["expect"]["never"]) == ("../shop.tb", ["tool:shop/Pay"])
    assert rejected["description"].endswith("the `manager` approval in `Buy` is rejected.")

    again = touba("test", "shop.tb", "--generate", "scenarios", cwd=root)
    assert (again.returncode, files_in(root / "scenarios")) == (0, written)
    assert "Wrote no new scenario.\nCannot be taken:\n" in again.stdout

    (root / "shop.tb").write_text(SHOP.replace('"manager"', '"clerk"'))
    assert touba("test", cwd=root).stdout.endswith("1 passed, 2 failed.\n")


def test_only_the_gaps_are_filled_and_no_file_is_replaced(tmp_path):
    write_bank(tmp_path, **{"pay-rejected-by-manager": payment()})
    (tmp_path / "touba.project.json").write_text(json.dumps({"entry": "strategy:bank/Pay"}))
    before = files_in(tmp_path)
    done = touba("test", ".", "--generate", ".", cwd=tmp_path)
    after = files_in(tmp_path)
    assert (done.returncode, after.items() >= before.items()) == (0, True)
    assert after.keys() - before.keys() == {
        "pay-rejected-by-manager-2.scenario.json",
        "pay-send-fails.scenario.json",
    }


def test_a_branch_with_no_run_and_no_proof_is_undecided(tmp_path):
    head = "module a\n\nstrategy Run\n    takes all as List of Int\n    do\n"
    (tmp_path / "a.tb").write_text(head + "        if sum([1 for _one in all]) > 5000\n            stop\n")
    done = touba("test", "--generate", "out", cwd=tmp_path)
    assert (done.returncode, "Cannot be taken" in done.stdout) == (0, False)
    assert "Undecided:\n  a.tb:6:9: It is undecided whether there is a run in which `sum" in done.stdout


def test_bad_input_generates_nothing(tmp_path):
    def refused(code, words):
        done = touba("test", "--generate", "out", cwd=tmp_path)
        assert (done.returncode, words in done.stderr, (tmp_path / "out").exists()) == (code, True, False)

    (tmp_path / "src").mkdir()
    refused(2, "nothing to generate")
    (tmp_path / "shop.tb").write_text(SHOP.replace("give receipt", "give reciept"))
    refused(1, "shop.tb:34:")
    (tmp_path / "shop.tb").write_text(SHOP)
    # What is broken may be the entry that calls `Unused`.
    (tmp_path / "other.tb").write_text("module other\n\nstrategy\n")
    refused(1, "other.tb:3:")
    (tmp_path / "other.tb").unlink()
    (tmp_path / "touba.manifest.json").write_text("{")
    refused(1, "touba.manifest.json is not a valid manifest")
