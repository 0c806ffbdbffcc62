"""What shows only when artifacts are held against the AIR that came with them."""

from __future__ import annotations

from touba_core.cli.inspect.artifacts import MANIFEST, RESULT, TRACE, Artifact
from touba_core.cli.inspect.host_files import worded
from touba_core.manifest.consistency import obsolete_entries, unmet_needs
from touba_core.manifest.requirements import needs_of


def findings(artifacts: list[Artifact]) -> list[str]:
    programs = [artifact.air for artifact in artifacts if artifact.air]
    # Of several, it is not known which one a file goes with.
    if len(programs) != 1:
        return []
    [(document, digest)] = programs
    found: list[str] = []
    for artifact in artifacts:
        if artifact.kind == MANIFEST:
            needs = needs_of(document)
            problems = [*unmet_needs(artifact.value, needs), *obsolete_entries(artifact.value, needs)]
            said = list(map(worded, problems)) or ["It gives all that the AIR needs."]
            found += (f"{artifact.path}: {line}" for line in said)
        elif artifact.kind in (TRACE, RESULT) and artifact.facts["air_digest"]:
            which = "this" if artifact.facts["air_digest"] == digest else "other"
            found.append(f"{artifact.path}: It is of a run of {which} AIR.")
    return found
