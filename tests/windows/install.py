"""Installs Wine, and in `.tools/windows` a Windows Python that has this checkout and its dependencies.

Run it as `python -m tests.windows.install`. It repeats no step, and names what it cannot install.
"""

import fcntl
import os
import platform
import shutil
import struct
import subprocess
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path

from tests.windows import wine

PYTHON_VERSION = "3.12"
PROJECT = tomllib.loads((wine.CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
# pip judges markers by the system that it runs on, so it would leave these out.
WINDOWS_ONLY = ["colorama", "pywin32", "tzdata"]
UNUSED = ("hatchling", "mcp-server-time", "playwright", "pre-commit", "touba-lsp")


def once(folder: Path, install: Callable[[Path, list[str]], None], wanted: list[str]) -> None:
    """Fills the folder anew, unless it already holds what is wanted."""
    stamp, text = folder / "installed.txt", "\n".join(wanted)
    if not stamp.exists() or stamp.read_text() != text:
        shutil.rmtree(folder, ignore_errors=True)
        install(folder, wanted)
        stamp.write_text(text)


def from_conda(folder: Path, packages: list[str]) -> None:
    create = ["micromamba", "create", "--quiet", "--yes", "--no-pyc", "--platform", "win-64"]
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, *channel, "--prefix", folder, *packages], check=True)


def from_pypi(folder: Path, packages: list[str]) -> None:
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"]
    system = ["--platform", "win_amd64", "--python-version", PYTHON_VERSION, "--no-warn-conflicts"]
    subprocess.run([*install, *system, "--target", folder, *packages], check=True)


def in_wine(*command: str | Path) -> None:
    if status := wine.run(*command):
        raise OSError(f"{command[0]} exited with status {status}")


def make_prefix(folder: Path, _: list[str]) -> None:
    in_wine("reg", "add", r"HKCU\Software\Wine", "/v", "Version", "/d", "win10", "/f")
    # Wheels built with Rust import this function, which Wine 8 lacks.
    library = folder / "drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():
        library.write_bytes(forwarding_library(library.name, "ProcessPrng", "advapi32.SystemFunction036"))


def forwarding_library(name: str, export: str, target: str) -> bytes:
    """A 64-bit DLL with no code, whose one export stands for a function of another DLL."""
    page, block = 0x1000, 0x200
    # The one section holds the export directory, its three tables of one entry each, and the strings.
    tables = page + 40
    name_at = tables + 10
    export_at = name_at + len(name) + 1
    target_at = export_at + len(export) + 1
    section = struct.pack("<12x7I", name_at, 1, 1, 1, tables, tables + 4, tables + 8)
    section += struct.pack("<IIH", target_at, export_at, 0) + f"{name}\0{export}\0{target}\0".encode()

    dos_header = struct.pack("<2s58xI", b"MZ", 64)
    # For x86-64, with one section; an executable DLL.
    file_header = struct.pack("<4sHH12xHH", b"PE", 0x8664, 1, 240, 0x2022)
    # PE32+: the base address, alignments, Windows 6.0, sizes, the console subsystem, and 16 directories.
    optional_header = struct.pack(
        "<H22xQIIH6xH6xII4xH38xI", 0x20B, 0x180000000, page, block, 6, 6, 2 * page, block, 3, 16
    )
    directories = struct.pack("<II120x", page, len(section))
    # Initialized data, readable.
    section_header = struct.pack("<8s4I12xI", b".edata", len(section), page, block, block, 0x40000040)
    headers = dos_header + file_header + optional_header + directories + section_header
    return headers.ljust(block, b"\0") + section.ljust(block, b"\0")


def make_venv(folder: Path, wanted: list[str]) -> None:
    """Does what `pip install --editable` would, which under Wine would take a minute."""
    in_wine(wine.BASE_PYTHON / "python.exe", "-m", "venv", "--without-pip", wine.windows_path(folder))
    packages = wine.windows_path(wine.HOME / "packages")
    (folder / "Lib/site-packages/checkout.pth").write_text(
        f"import site; site.addsitedir({packages!a}); site.addsitedir({wine.windows_path(wine.CHECKOUT)!a})\n"
    )
    write_commands = (
        "import sys; from distlib.scripts import ScriptMaker;"
        "maker = ScriptMaker(None, sys.argv[1]); maker.variants = {''}; maker.make_multiple(sys.argv[2:])"
    )
    commands = [line for line in wanted if " = " in line]
    in_wine(wine.PYTHON, "-c", write_commands, wine.windows_path(wine.PYTHON.parent), *commands)


def install() -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise OSError("it needs Linux on x86-64")
    if not shutil.which("wine"):
        if os.geteuid() != 0 or not shutil.which("apt-get"):
            raise OSError("`wine` is not on the PATH")
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        get = ["apt-get", "install", "-qq", "--no-install-recommends", "wine", "wine64"]
        subprocess.run(get, stdout=subprocess.DEVNULL, check=True)

    extras = PROJECT["optional-dependencies"]
    for_tests = [package for package in extras["test"] if not package.startswith(UNUSED)]
    packages = [*PROJECT["dependencies"], *extras["mcp"], *for_tests, *WINDOWS_ONLY, "distlib"]
    commands = [f"{name} = {function}" for name, function in PROJECT["scripts"].items()]
    wine.HOME.mkdir(parents=True, exist_ok=True)
    with open(wine.HOME / "install.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        once(wine.BASE_PYTHON, from_conda, [f"python={PYTHON_VERSION}"])
        # It crashes under Wine 8, and `platform` does without it.
        (wine.BASE_PYTHON / "DLLs/_wmi.pyd").unlink(missing_ok=True)
        once(wine.NODE, from_conda, ["nodejs=20"])
        once(wine.HOME / "packages", from_pypi, packages)
        once(wine.PREFIX, make_prefix, ["win10"])
        once(wine.VENV, make_venv, [PYTHON_VERSION, *commands])


if __name__ == "__main__":
    try:
        install()
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"Not installed: Windows Python under Wine ({error})", file=sys.stderr)
