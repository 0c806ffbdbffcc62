"""What both grammars are held against: programs, and the colours that our parser gives them."""

from tests.programs import REPOSITORY, valid_programs
from touba_core.ide.semantic_tokens import chunk_tokens
from touba_core.syntax.source_file import parse

KINDS = ("keyword", "operator", "string", "comment", "number")
WORDS = """
    module import from limits run define memory enum type function tool skill strategy agent trigger is are of
    format length min max default description takes gives requires secrets uses callable_by responsibility do
    on failure handler fallback runs with into bind as show ask parallel each in max_items human approve if
    else match case for while give stop expired and or f present
""".split()  # noqa: SIM905
UNREADABLE_WORDS = ["text", "sum", "none", "record", "copy", "true", "not"]
DECLARED = """\
module WORD.WORD
enum Choice
    WORD
type Box
    WORD is Int min 1 default 2
tool Need
    gives Int
    requires WORD, WORD
function Take
    takes WORD as Box, other as List of Box
    gives Box
    do
        for WORD in other
            Take
                with WORD as record Box { WORD as 1 }
                into WORD
        if present some(Choice.WORD) as WORD
            bind WORD as List of Int = [1 for WORD in other if other.WORD and true]
        give copy other {WORD as other.WORD, WORD as 2}
"""
READ = """\
function Read
    do
        if (WORD) and WORD or not WORD
            give WORD
        while WORD and WORD
            bind x as Int = [WORD for WORD in WORD if WORD]
        for WORD in WORD
            Read
                with WORD as WORD or WORD
        match WORD
            case A.WORD
                give f"{WORD} {copy WORD { WORD as WORD }}"
"""


def valid_texts():
    # The entry is the one file that is sure to be valid.
    texts = {next(iter(sample.files.values())) for sample in valid_programs()}
    texts |= {path.read_text(encoding="utf-8") for path in REPOSITORY.glob("examples/**/*.tb")}
    assert len(texts) > 100
    return sorted(texts)


def keywords_as_names():
    # Our parser takes a field named `import` for a misplaced import.
    texts = [DECLARED.replace("WORD", word) for word in WORDS + UNREADABLE_WORDS if word != "import"]
    texts += ["module m\n" + READ.replace("WORD", word) for word in WORDS]
    return texts


def by_parser(text):
    """The kind of each character that has one, by its offset."""
    file = parse(text)
    return {
        offset + at: style.type
        for offset, chunk in zip(file.offsets, file.chunks, strict=False)
        for span, style in chunk_tokens(chunk, None, set())
        if style.type in KINDS
        for at in range(*span)
    }
