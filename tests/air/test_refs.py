from hypothesis import given
from hypothesis import strategies as st

from touba_core.base import refs
from touba_core.base.refs import LiteralHandle, Ref, TypeRef, WaitRef


def test_the_parts_of_a_declaration_ref() -> None:
    ref = "tool:pay.bank/Send"
    assert (refs.ref_kind(ref), refs.module_of(ref), refs.name_of(ref)) == ("tool", "pay.bank", "Send")
    assert refs.node_owner(f"node:graph:{ref}:12") == Ref("tool", "pay.bank", "Send")
    assert refs.ref_kind("tool") == ""


def test_the_parts_of_a_type_ref() -> None:
    written = "list:optional:type:pay/Bill"
    assert TypeRef.parse(written) == (("list", "optional"), "type:pay/Bill")
    assert (TypeRef.parse(written).name, TypeRef.parse("builtin:Int").name) == ("Bill", "Int")
    assert (refs.element_type(written), refs.optional_type(written)) == ("optional:type:pay/Bill", None)


def test_a_literal_keeps_its_colons() -> None:
    assert LiteralHandle.parse("literal:string:a:b") == ("string", "a:b")
    assert LiteralHandle.parse("literal:string") is None


def test_a_wait_in_a_parallel_group_names_its_branch() -> None:
    assert WaitRef.parse("approval:tool:a/B:parallel:root/1/0:7") == ("approval:tool:a/B", "root/1/0", "7")


@given(st.lists(st.sampled_from([":", "/", "literal", "parallel", "list", "x"])).map("".join))
def test_any_text_is_taken_apart_without_loss(text: str) -> None:
    assert str(WaitRef.parse(text)) == text
    assert str(LiteralHandle.parse(text) or text) == text
    wrappers, base = TypeRef.parse(text)
    assert ":".join([*wrappers, base]) == text
