import pytest

from pager.service.service import Service


def project(agent):
    agent.turn()
    return agent.proxy.service.store.known(agent.last.event.conversation, b"").conversation.project


@pytest.mark.parametrize(
    ("said", "folder"),
    [
        (" - Primary working directory: /src/my shop\n - Platform: linux", "/src/my shop"),
        ("<env>\nWorking directory: C:\\src\\shop\\\n</env>", "C:/src/shop"),
        ("<environment_context><cwd>/src/shop/.claude/worktrees/fix</cwd>", "/src/shop"),
        ("Hello.", ""),
    ],
)
def test_the_project_is_the_folder_that_the_client_names(agent, said, folder):
    agent.say(said)
    assert project(agent) == folder


def test_a_prompt_that_quotes_an_environment_does_not_outweigh_the_clients_own(agent):
    agent.say("Why does it print 'Primary working directory: /quoted'?")
    agent.history += agent.wire.instruction("Primary working directory: /src/shop")
    agent.use()
    assert project(agent) == "/src/shop"


def test_where_the_client_names_no_folder_the_launchers_counts(agent):
    agent.proxy.close()
    agent.proxy.service = Service(agent.proxy.home, lambda event: None, folder="/src/launched")
    assert project(agent) == "/src/launched"
