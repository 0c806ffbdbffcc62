"""The pauses between the server's polls of sources and journals."""

from touba_core.base.polling import PollingPace


def pauses(*durations):
    return list(map(PollingPace().pause_after, durations))


def test_a_poll_that_stalls_does_not_delay_the_next():
    assert pauses(2, 0.001, 2, 2, 0.001) == [0.5] * 5


def test_polls_that_stay_slow_keep_to_their_share_of_the_time_until_one_is_quick():
    assert pauses(0.1, 0.1, 0.1, 2, 0.001) == [0.5, 0.5, 5, 5, 0.5]
