from tests.docs.examples import blocks
from tests.ide.refactorings.support import check_disabled, refactored


def test_the_opening_example_is_what_the_extract_writes():
    before, after = blocks("refactoring", "touba")
    binds = before.replace("bind fee", "$0bind fee").replace("+ fee", "+ fee$0")
    assert refactored(binds, "Extract to a function").text().replace("NewFunction", "WithFee") == after
    branch = before.replace("if total", "$0if total").replace("give 5000", "give 5000$0")
    check_disabled(branch, "Extract to a function", "leaves `Total` early")
