"""Mistakes that a refactoring could make. Each drops a guard, and its second check if it has one."""

from touba_core.ide.refactorings import steps
from touba_core.ide.refactorings.extract import obstacles
from touba_core.ide.refactorings.inline.declaration_draft import DeclarationDraft


def _nothing(*_):
    return {}


def an_early_give_is_extracted(monkeypatch):
    monkeypatch.setattr(obstacles, "_early_give", _nothing)


def on_failure_guards_another_call(monkeypatch):
    monkeypatch.setattr(obstacles, "_failure_handler", _nothing)
    monkeypatch.setattr(steps, "_check_guarded_call", _nothing)
    monkeypatch.setattr(steps, "_check_handlers", _nothing)


def a_local_passed_by_name_is_inlined(monkeypatch):
    monkeypatch.setattr(DeclarationDraft, "taken_by_name", _nothing)
    monkeypatch.setattr(steps, "_changed_passing", _nothing)


def a_failure_moves_past_a_call(monkeypatch):
    monkeypatch.setattr(DeclarationDraft, "failures", _nothing)
