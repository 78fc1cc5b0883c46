from replay.demo.model import RECALL, ScriptedModel

EDIT = [{"type": "tool_use", "name": "Edit", "input": {"file_path": "/src/a.py", "old_string": "def f():\n    pass"}}]
LISTING = "1\tdef f():\n2\t    pass"
LEDGER = "p1 Read /src/a.py\np2 Read /src/b.py\np3 Edit /src/a.py"


def exchange(call, answer):
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": answer}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


def play(tool, first_result, answers):
    """The model, once it has made the edit."""
    model, messages = (
        ScriptedModel(),
        exchange({"type": "tool_use", "id": "a", "name": tool, "input": {}}, first_result),
    )
    model.cue(EDIT)
    while (reply := model({"messages": messages})) != EDIT:
        messages += exchange(reply[0], answers.pop(0))
    return model


def test_text_that_is_in_the_request_is_not_recalled():
    assert play("Read", LISTING, []).faults == []


def test_text_that_is_paged_out_is_recalled_by_its_handle():
    [fault] = play(RECALL, LEDGER, [LISTING]).faults
    assert (fault.input, fault.served) == ({"page": "p1"}, True)


def test_an_edit_is_counted_as_blind_once_every_way_back_has_failed():
    model = play(RECALL, LEDGER, ["No such tool"] * 3)
    assert [fault.input for fault in model.faults] == [{"page": "p1"}, {"page": "p3"}, {"query": "def f():"}]
    assert model.blind_edits == 1
