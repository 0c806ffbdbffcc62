import json

import pytest
from jsonschema import Draft7Validator

from tests.cli.command import touba
from tests.support import EXAMPLES
from touba_core.cli.schema import KINDS


def test_the_printed_schema_judges_a_manifest_unless_it_only_describes():
    manifest = json.loads((EXAMPLES / "complaints/touba.manifest.json").read_bytes())
    judging = Draft7Validator(json.loads(touba("schema", "manifest").stdout))
    describing = Draft7Validator(json.loads(touba("schema", "manifest", "--describe-only").stdout))
    assert judging.is_valid(manifest)
    assert not judging.is_valid(manifest | {"binding": {}})
    assert describing.is_valid(manifest | {"binding": {}})


@pytest.mark.parametrize(("arguments", "kinds"), [([], KINDS), (["air"], ["air"])])
def test_a_folder_gets_the_kind_or_else_all(tmp_path, arguments, kinds):
    done = touba("schema", *arguments, "--out-dir", "new/schemas", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    written = {path.name for path in (tmp_path / "new/schemas").iterdir()}
    assert written == {f"{kind}.schema.json" for kind in kinds}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [([], "run-plan"), (["manifesto"], "run-plan"), (["--out-dir", "file/below"], "cannot be written")],
)
def test_bad_usage(tmp_path, arguments, said):
    (tmp_path / "file").touch()
    done = touba("schema", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
