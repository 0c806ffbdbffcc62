"""Each way to install, into a new environment, and then used far from the checkout."""

import json
import os
import re
import sys
import tomllib

import pytest
import pytest_lsp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.cli.test_example import RESUME, RUN
from tests.editors.tools import REPOSITORY
from tests.lsp.editor import Editor
from tests.release.processes import INSTALL_SECONDS, run
from touba_core.air.loader import load

pytestmark = pytest.mark.timeout(INSTALL_SECONDS)

LOWEST = "wheel at the lower bounds"
SOURCE = "src/shop/complaints.tb"


class Installed:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {"PATH": f"{folder / 'bin'}{os.pathsep}{os.defpath}"}

    def type(self, command, cwd, status=0):
        return run("sh", "-c", command, cwd=cwd, env=self.environment, status=status)


@pytest.fixture(scope="module")
def install(request, tmp_path_factory):
    """Makes each kind once, when a test first asks for it."""
    made = {}

    def pip_arguments(kind, folder):
        if kind == "git URL":
            return [f"git+{request.getfixturevalue('published').as_uri()}"]
        built = request.getfixturevalue("built")
        if kind == "source archive":
            return [*built.glob("*.tar.gz")]
        bounds = folder / "bounds.txt"
        bounds.write_text(run(sys.executable, REPOSITORY / "scripts/lower-bounds", cwd=folder))
        return [*built.glob("*.whl"), "--constraint", bounds]

    def installed(kind):
        if kind not in made:
            folder = tmp_path_factory.mktemp("installed")
            run(sys.executable, "-m", "venv", folder, cwd=folder)
            run(folder / "bin/pip", "install", "--no-compile", *pip_arguments(kind, folder), cwd=folder)
            made[kind] = Installed(folder)
        return made[kind]

    return installed


@pytest.fixture(params=[LOWEST, "source archive", "git URL"])
def installed(request, install):
    return install(request.param)


def misspell_an_agent(project):
    source = project / SOURCE
    source.write_text(source.read_text().replace("        Adviser\n", "        Advisor\n"))


def test_the_code_is_the_environments_own(installed, tmp_path):
    script = "import touba_core, touba_lsp; print(touba_core.__file__, touba_lsp.__file__, sep=chr(10))"
    paths = installed.type(f"python -c '{script}'", tmp_path).splitlines()
    assert [path.startswith(str(installed.folder)) for path in paths] == [True, True]


def test_it_compiles(installed, project):
    installed.type(f"touba compile {SOURCE} --out app.air.json", project)
    air = (project / "app.air.json").read_text()
    assert load(air).digest.startswith("sha256:")
    assert "strategy:shop.complaints/Settle" in air


def test_it_explains_a_mistake(installed, project):
    misspell_an_agent(project)
    assert "Did you mean `Adviser`?" in installed.type("touba check src", project, status=1)


def test_it_has_the_manual(installed, tmp_path):
    assert "## What does not exist" in installed.type("touba explain", tmp_path)
    assert "What to do" in installed.type("touba explain ToolHandlerTimeout", tmp_path)


def test_the_readmes_example_pauses_pays_and_passes_its_scenarios(installed, project, tmp_path):
    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8")
    inspect, authority, test = (
        re.search(rf"(?m)^touba {name}\b.*", readme)[0] for name in ("inspect", "authority", "test")
    )
    assert "4500 cents" in installed.type(RUN, project, status=3)
    assert "Paid as payment-1." in installed.type(RESUME, project)
    assert "external write: applied" in installed.type(inspect, project)
    assert "PayRefund" in installed.type(authority, project)
    assert re.search(r"[1-9]\d* passed", installed.type(test, project))


async def test_the_server_checks_a_source_and_a_manifest(installed, project):
    client = pytest_lsp.make_test_lsp_client()
    editor = Editor(client)
    server = str(installed.folder / "bin/touba-lsp")
    await client.start_io(server, "--stdio", cwd=project, env=installed.environment)
    try:
        await editor.start(project)
        manifest, source = project / "touba.manifest.json", project / SOURCE
        editor.open(manifest, manifest.read_text().replace('["secret_read"]', "[]"))
        await editor.expect(manifest, "ManifestGrantMissing")
        editor.open(source)
        await editor.expect(source)
        editor.replace(source, "give f", "give missing + f")
        await editor.expect(source, "InvalidGiveValue")
        await client.shutdown_session()
        assert client._server.returncode == 0
    finally:
        client._server.stdin.close()
        await client.stop()


def test_the_lowest_install_has_exactly_each_lower_bound(install, tmp_path):
    listed = json.loads(install(LOWEST).type("pip list --format=json --no-index 2>/dev/null", tmp_path))
    versions = {canonicalize_name(one["name"]): Version(one["version"]) for one in listed}
    declared = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    for requirement in map(Requirement, declared):
        bounds = [Version(one.version) for one in requirement.specifier if one.operator == ">="]
        assert bounds == [versions[canonicalize_name(requirement.name)]], requirement
