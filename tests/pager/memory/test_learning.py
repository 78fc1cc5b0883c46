"""What is learnt from faults, and how all of the memory is forgotten."""

import pytest

from pager.core.cache import DAY
from pager.home.config import StoreLimits
from pager.search.terms import hash_of
from pager.store.lmdb.expiry import Upkeep
from pager.store.lmdb.rows import owner
from policies import Decision
from tests.support.paging import listing
from tests.support.stores import on_disk
from tests.support.wire import Use

SCHEMA = "class Invoice:\n    secret_column = 1\nclass Refund:\n    pass\n" + listing("schema")


def read(agent):
    return agent.turn(agent.wire.read("/shop/db/schema.py", SCHEMA), agent.wire.read("/shop/other.py", listing("o")))


def fault(agent, *then):
    schema, _ = read(agent)
    agent.collect()
    agent.recall(page=schema)
    agent.turn(*then, prompt="Now Refund.")
    agent.proxy.service.memory.flush()
    return agent.last.event.conversation


def learnt(agent):
    """What the policy is told of the files that a new conversation reads."""
    told, policy = {}, agent.proxy.policy
    read(agent)
    policy.decide = lambda moment: told.update({page.target: page.learnt for page in moment.pages}) or Decision()
    agent.collect()
    del policy.decide
    assert told["/shop/other.py"] == 0
    return told["/shop/db/schema.py"]


def test_a_file_that_faults_in_several_conversations_is_learnt_for_its_project_and_then_fades(start, agent):
    fault(start())
    assert learnt(start()) == 0
    fault(start()), fault(start())
    assert learnt(start()) == pytest.approx(3, abs=0.01) and learnt(start("/blog")) == 0
    agent.proxy.now += 14 * DAY
    assert learnt(start()) == pytest.approx(1.5, abs=0.01)
    agent.proxy.now += 14 * DAY
    assert learnt(start()) == 0


def test_a_file_that_keeps_changing_is_not_learnt(start, ctxpager):
    for _ in range(3):
        fault(start(), Use("Edit", {"file_path": "/shop/db/schema.py"}, "done"))
    assert learnt(start()) == 0 and "Nothing to suggest" in ctxpager("memory", "suggest")


def test_a_suggestion_points_to_the_file_with_the_names_that_matter(start, ctxpager):
    for _ in range(2):
        agent = start()
        agent.say("Look at Refund.")
        fault(agent)
    [found] = ctxpager("memory", "suggest", "--json")["suggestions"]
    assert found["line"] == "- `db/schema.py`: read it before you use or change Refund or Invoice"
    assert found["conversations"] == 2 and found["line"] in ctxpager("memory", "suggest", "--project", "shop")


def expire(agent, ctxpager):
    def age(tables):
        clock, seen = tables.get("meta", b"clock", tuple[float, float])
        tables.put("meta", b"clock", (clock + 91 * DAY, seen))

    agent.proxy.restart()
    agent.proxy.service.store.storage.database.write(age)
    Upkeep(agent.proxy.service.store.storage.database, StoreLimits()).run()


@pytest.mark.parametrize(
    "erase",
    [expire, lambda agent, ctxpager: ctxpager("forget", "--project", "/shop", "--yes")],
    ids=["expiry", "forget"],
)
def test_a_conversation_takes_its_turns_its_index_and_its_lessons_along(start, agent, ctxpager, erase):
    fault(start()), fault(start())
    assert b"secret_column" in on_disk(agent.proxy.home)
    erase(agent, ctxpager)
    database = agent.proxy.service.store.storage.database
    assert database.read(lambda tables: {row[0][:1] for row in tables.rows()}) == {b"M", b"U"}  # of no conversation
    assert b"secret_column" not in on_disk(agent.proxy.home) and learnt(start()) == 0


def test_forgetting_one_conversation_leaves_the_others_index(start, agent, ctxpager):
    gone, kept = fault(start()), fault(start())
    ctxpager("forget", gone, "--yes")
    assert agent.proxy.service.store.storage.database.read(lambda tables: set(map(owner, tables.rows(b"I")))) == {kept}
    assert kept[:8] in start().recall(query="secret_column", scope="project")


def test_forgotten_text_leaves_records_index_and_lessons_and_the_rest_is_found_again(start, agent, ctxpager):
    def indexed(term):
        rows = agent.proxy.service.store.storage.database.read(lambda tables: list(tables.scan("postings", bytes)))
        return any(hash_of(term)[1:] in postings for _, postings in rows)

    fault(start()), fault(start())
    start().turn(prompt="Is secret_column safe?")
    assert ctxpager("memory", "suggest", "--json")["suggestions"] and indexed("secret_column")
    ctxpager("forget", "--text", "secret_column", "--yes")
    assert "other.py" in ctxpager("history", "--search", "OUTPUT o")
    assert not indexed("secret_column") and b"secret_column" not in on_disk(agent.proxy.home)
    assert "schema.py" not in ctxpager("history", "--markdown") and learnt(start()) == 0
