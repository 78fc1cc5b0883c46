"""Every field of a plan is found here by its type, so one that is added later is tested too."""

import msgspec
import pytest
from msgspec import inspect

from pager.engine.plan.decisions import Decisions
from pager.engine.plan.plan import NO_PLAN, Change
from tests.support.stores import DIALECT

SECRET = "hunter2"
# What is ours, a name or a hash, and so is never a quotation from the conversation.
NOT_QUOTED = {"wording", "loading", "earlier", "handle", "check", "tools", "made_by", "finder", "kept", "built_in"}
NOT_QUOTED |= {"name", "names", "schema", "search", "opening", "closing"}


def example(kind, text):
    """A value with `text` wherever text can go."""
    match kind:
        case inspect.StructType(cls=cls, fields=fields):
            return cls(**{f.name: example(f.type, "name" if f.name in NOT_QUOTED else text) for f in fields})
        case inspect.DictType():
            return {example(kind.key_type, "name"): example(kind.value_type, text)}
        case inspect.VarTupleType():
            return (example(kind.item_type, text),)
        case inspect.TupleType():
            return tuple(example(each, text) for each in kind.item_types)
        case inspect.UnionType():
            return example(kind.types[0], text)
    block = bytes(DIALECT.text(text).wire)
    return {inspect.StrType: text, inspect.BytesType: block, inspect.IntType: 1, inspect.BoolType: True}[type(kind)]


FULL = example(inspect.type_info(Decisions), SECRET)


@pytest.mark.parametrize("name", Decisions.__struct_fields__)
def test_whatever_a_field_quotes_is_found_and_erased(name):
    decisions = Decisions(**{name: getattr(FULL, name)})
    found = {owner for owner, text in decisions.texts() if SECRET in text}
    assert SECRET.encode() not in msgspec.msgpack.encode(decisions.without_texts(found, DIALECT))


def test_the_example_quotes_from_pages_answers_notices_tools_stubs_and_the_listing():
    assert len([text for _, text in FULL.texts() if SECRET in text]) == 6


def test_every_field_is_stored_reaches_the_plan_and_outlasts_a_later_change():
    change = Change.of(FULL, (1, "name"))
    stored = msgspec.msgpack.decode(msgspec.msgpack.encode(change), type=Change)
    assert NO_PLAN.then(stored).then(Change.of(Decisions(), (1, "name"))).decisions() == FULL


def test_every_field_is_inherited_by_a_history_that_has_not_moved():
    assert FULL.moved({(1, "name"): (1, "name")}, 0) == FULL
