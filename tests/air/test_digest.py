import hashlib
import json

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from touba_core.air.digest import compact, digest


def test_the_digest_hashes_sorted_compact_utf8():
    value = {"b": [2, 1.0, None, True], "a": {"é": "\n\x01/\x7f", "_": {}, "Z": []}}
    text = '{"a":{"Z":[],"_":{},"é":"\\n\\u0001/\x7f"},"b":[2,1,null,true]}'
    assert digest(value) == f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (0.0, "0"),
        (-0.0, "0"),
        (100.0, "100"),
        (-2.5, "-2.5"),
        (1e-5, "0.00001"),
        (1e-6, "0.000001"),
        (1e-7, "1e-7"),
        (-1.5e-10, "-1.5e-10"),
        (1e16, "10000000000000000"),
        (1.2345678901234568e20, "123456789012345680000"),
        (1e21, "1e+21"),
        (10**21, "1e+21"),
        (2**53 + 1, "9007199254740992"),
    ],
)
def test_numbers_are_printed_as_ecmascript_does(number, text):
    assert compact(number) == text


@seed(1)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_printed_number_reads_back_the_same(number):
    assert float(json.loads(compact(number))) == number


@pytest.mark.parametrize("number", [float("nan"), float("inf"), 10**400], ids=["nan", "inf", "huge"])
def test_a_number_that_no_double_holds_has_no_digest(number):
    with pytest.raises(ValueError, match="range of a double"):
        digest([number])
