"""The results as JUnit XML, with a suite for each folder."""

from __future__ import annotations

import re
from xml.etree import ElementTree

from touba_core.base.printable import visible
from touba_core.cli.messages import near_path
from touba_core.cli.test.report import Result, explanation
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.snapshot import Snapshot

_NOT_XML = re.compile("[\ufffe\uffff]")


def junit_xml(snapshot: Snapshot, results: list[Result]) -> str:
    folders: dict[str, list[Result]] = {}
    for result in results:
        folders.setdefault(_text(near_path(result.path.parent)), []).append(result)
    root = ElementTree.Element("testsuites", _totals(results), name="touba test")
    for folder, members in folders.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(members), name=folder)
        for result in members:
            names = {
                "name": _text(result.path.name.removesuffix(SCENARIO_SUFFIX)),
                "classname": folder,
                "file": _text(near_path(result.path)),
            }
            case = ElementTree.SubElement(suite, "testcase", names, time=f"{result.seconds or 0:.3f}")
            if result.findings:
                tag = "error" if result.state == "errored" else "failure"
                fault = ElementTree.SubElement(case, tag, message=_text(result.findings[0].message))
                fault.text = "\n".join(map(_text, explanation(snapshot, result)))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _totals(results: list[Result]) -> dict[str, str]:
    states = [result.state for result in results]
    return {
        "tests": str(len(results)),
        "failures": str(states.count("failed")),
        "errors": str(states.count("errored")),
        "time": f"{sum(result.seconds or 0 for result in results):.3f}",
    }


def _text(text: str) -> str:
    """XML has no way to write most control characters, not even an escape."""
    return _NOT_XML.sub("\ufffd", visible(text))
