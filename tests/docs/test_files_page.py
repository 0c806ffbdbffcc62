"""The manifest of `docs/reference/files.md` and the settings of `limits.md` fit a real project."""

from tests.cli.command import touba
from tests.docs.examples import blocks
from tests.support import write_files

PROJECT = """
# file: src/shop/refunds.tb
module shop.refunds

tool Pay
    description "Pays money back."
    takes cents as Int
    gives Text
    requires network, secret_read
    secrets BANK_KEY

agent Clerk
    responsibility "Pay what is due."
    uses Pay
# file: handlers/shop/refunds/pay.handler.py
raise SystemExit(1)
# file: touba.secrets.dev.json
{"secrets_version": "touba-secrets-v1", "secrets": {"BANK_KEY": {"source": "env", "name": "BANK_KEY"}}}
"""


def test_the_examples_are_checked_with_no_warning(tmp_path):
    write_files(tmp_path, PROJECT)
    for name, page in (("touba.manifest.json", "files"), ("touba.settings.json", "limits")):
        (example,) = blocks(page, "json")
        (tmp_path / name).write_text(example)
    done = touba("check", "--deny-warnings", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Checked 4 files" in done.stdout + done.stderr
