import os
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.runtime.bench", "tests.cli.shop", "tests.cli.screen")

# By default Hypothesis draws new examples at each run, and fails a test whose process stalls for 200 ms.
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

# Tests that run in a shell's background ignore Ctrl-C, and would pass that on to every process they start.
signal.signal(signal.SIGINT, signal.default_int_handler)

# These are asked for, not missing, so they do not count among the skipped.
collect_ignore = [] if os.environ.get("TOUBA_TEST_MODEL_URL") else ["runtime/plugins/test_real_model.py"]
