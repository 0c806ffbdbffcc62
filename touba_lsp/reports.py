"""The core's reports as LSP diagnostics."""

from __future__ import annotations

from lsprotocol import types

from touba_core.base.codes import Error, Hint, HostError, HostWarn, Warn
from touba_core.project.program import Report
from touba_lsp.documents import View

_SEVERITIES = {
    Error: types.DiagnosticSeverity.Error,
    Warn: types.DiagnosticSeverity.Warning,
    HostError: types.DiagnosticSeverity.Error,
    HostWarn: types.DiagnosticSeverity.Warning,
    Hint: types.DiagnosticSeverity.Hint,
}


def diagnostic_of(view: View, report: Report) -> types.Diagnostic:
    is_removable = isinstance(report.code, Hint) or report.code is Error.UnreachableStatement
    related = [types.DiagnosticRelatedInformation(view.location(span), text) for span, text in report.related]
    return types.Diagnostic(
        range=view.range(report.span),
        message=f"{report.message}\n{report.help}" if report.help else report.message,
        severity=_SEVERITIES[type(report.code)],
        code=report.code.value,
        source="touba",
        tags=[types.DiagnosticTag.Unnecessary] if is_removable else None,
        related_information=related or None,
    )
