import os

import pytest

pytest.register_assert_rewrite("tests.runtime.bench", "tests.cli.shop", "tests.cli.screen")

# These are asked for, not missing, so they do not count among the skipped.
collect_ignore = [] if os.environ.get("TOUBA_TEST_MODEL_URL") else ["runtime/plugins/test_real_model.py"]
