"""What a person sees in the real Claude Code after `ctxpager install`: the status line, and our slash commands."""

import json
import re
import time

from pager.doctor.standin.api import say_ok
from tests.support.programs import CTXPAGER
from tests.support.stores import eventually


def test_the_line_a_collection_and_each_command_are_shown_and_kept_from_the_model(user):
    def shown(pattern):
        eventually(lambda: time.sleep(0.1) or re.search(pattern, screen()))

    def model(request):
        return [next(reads, {"type": "text", "text": "Marmalade."})] if request.get("tools") else say_ok(request)

    (settings := user.folder / ".claude" / "settings.json").parent.mkdir()
    settings.write_text(json.dumps({"statusLine": {"type": "command", "command": "echo 'my own'"}}))
    assert user.type(*CTXPAGER, "install", "--yes").returncode == 0  # for another home than that of the run
    user.standin.model, reads = model, user.reads(range(6))
    user.options = ["--policy", "lru", "--set", "parameters.room=20000"]
    with user.in_tmux("Read the modules.") as screen:
        shown("Marmalade")
        shown(r"ctxpager paged out \d+ old tool results? \(\d+k tokens\)")
        shown(r"my own \| ctxpager: .* paged out \d+k at \d\d:\d\d \| cache warm until \d\d:\d\d, then ~\$")
        screen.enter("/ctxpager:pin module_5.py")
        shown(r"Pinned \S+/module_5.py")
        screen.enter("/ctxpager:off")
        shown("Paging is off for this conversation")
        screen.enter("/ctxpager:out")
        shown(r"(?s)Paged out: \d of 6 tool results.*module_0.py.*Pinned:\s+\w{7} .*module_5.py")
        screen.enter("Once more.")
        shown(r"ctxpager: .*! paging is")
        last = screen()
    assert last.count("ctxpager paged out") == 1
    assert not any(re.search(rb"ctxpager:(pin|off|out)|old tool result", call.raw) for call in user.standin.calls)
