"""The editor finds a run's entry and files as the command line does."""

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="session")

TOTAL = "function Total\n    gives Int\n    do\n        give {}\n"
HELPER = "function Helper\n    gives Int\n    do\n        Total\n            into total\n        give total\n"


async def test_of_two_entries_with_one_name_that_of_the_main_module_runs(author, tmp_path):
    (source := tmp_path / "twins/src").mkdir(parents=True)
    (source / "other.tb").write_text(f"module other\n\n{TOTAL.format(1)}\n{HELPER}")
    (source / "app.tb").write_text(f"module app\n\nimport function Helper from other\n\n{TOTAL.format(2)}")
    reply = await author.send("run", uri=(source / "app.tb").as_uri(), entry="Total")
    assert (reply["entry"], reply["outcome"]["result"]) == ("function:app/Total", 2)


async def test_a_manifest_above_a_source_folder_of_any_name_is_used(author, bank, tmp_path):
    (source := tmp_path / "q/source/a.tb").parent.mkdir(parents=True)
    source.write_text(f"module a\n\n{TOTAL.format(1)}")
    (manifest := tmp_path / "q/touba.manifest.json").write_text(bank.manifest.read_text())
    assert (await author.send("runForm", uri=source.as_uri()))["manifest"] == str(manifest)
