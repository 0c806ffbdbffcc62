"""What `scripts/build` puts in each file."""

import json
import tarfile
from pathlib import PurePosixPath
from zipfile import ZipFile

import pytest

from tests.release.processes import INSTALL_SECONDS, run
from touba_core import __version__

pytestmark = pytest.mark.timeout(INSTALL_SECONDS)

WHEEL = f"touba_lsp-{__version__}-py3-none-any.whl"


def committed(published, *folders):
    return set(run("git", "ls-files", "-z", *folders, cwd=published).split("\0")) - {""}


def test_the_wheel_holds_the_two_packages_whole_the_docs_the_sample_and_nothing_else(built, published):
    with ZipFile(built / WHEEL) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    docs = {f"touba_core/{name}" for name in committed(published, "docs/*.md")}
    example = (name for name in committed(published, "examples/complaints") if "/." not in name)
    sample = {name.replace("examples/complaints", "touba_core/sample") for name in example}
    assert names == committed(published, "touba_core", "touba_lsp") | docs | sample


def test_the_source_archive_holds_what_the_build_reads_and_nothing_that_git_ignores(built, published):
    with tarfile.open(built / f"touba_lsp-{__version__}.tar.gz") as archive:
        names = {"/".join(PurePosixPath(name).parts[1:]) for name in archive.getnames()}
    folders = ("touba_core", "touba_lsp", "scripts", "vscode-extension", "grammars", "examples", "docs")
    assert committed(published, *folders, "LICENSE", "README.md", "pyproject.toml") - names == set()
    assert names - committed(published) == {"PKG-INFO"}


def test_the_extension_carries_that_wheel_and_has_its_version(built):
    with ZipFile(built / "touba-lsp.vsix") as vsix, ZipFile(built / WHEEL) as wheel:
        assert json.loads(vsix.read("extension/package.json"))["version"] == __version__
        with ZipFile(vsix.open(f"extension/server/{WHEEL}")) as carried:
            # It lists the hash of every file.
            record = f"touba_lsp-{__version__}.dist-info/RECORD"
            assert carried.read(record) == wheel.read(record)
