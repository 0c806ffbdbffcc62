from dataclasses import replace

from touba_core.ide.edits import Action, Change


def test_an_action_that_widens_authority_says_so_once_and_is_never_preferred():
    action = Action("Grant `network`", Change(), is_preferred=True, widens_authority=True)
    for each in (action, replace(action, is_preferred=True)):
        assert (each.title, each.is_preferred) == ("Grant `network` (widens authority)", False)


def test_any_other_action_is_left_as_it_was_made():
    action = Action("Remove it", Change(), is_preferred=True)
    assert (action.title, action.is_preferred) == ("Remove it", True)
