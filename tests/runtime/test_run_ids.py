"""A rehearsal's id has its prefix once, and a person may leave it out."""

from touba_core.base.run_ids import candidate_ids, is_rehearsal, is_run_id, new_run_id


def test_only_a_rehearsal_gets_the_prefix_and_only_once():
    ids = [new_run_id(rehearse=True, wanted=name) for name in ("one", "rehearsal-one")]
    assert ids == ["rehearsal-one", "rehearsal-one"]
    assert [is_rehearsal(new_run_id(rehearse=rehearse)) for rehearse in (True, False)] == [True, False]


def test_a_name_with_the_prefix_never_means_a_real_run():
    assert candidate_ids("one") == ["one", "rehearsal-one"]
    assert candidate_ids("rehearsal-one") == candidate_ids("one", only_rehearsal=True) == ["rehearsal-one"]


def test_an_id_is_a_short_and_plain_file_name():
    assert is_run_id("x" * 128)
    assert not any(map(is_run_id, ("", "x" * 129, ".x", "a/b", "x\n")))
