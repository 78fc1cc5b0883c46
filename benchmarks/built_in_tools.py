"""What `frugal` saves on the real Claude Code's built-in tools, for a user who has called only a few of them.

python -m benchmarks.built_in_tools

It needs the client that scripts/test installs. The API is the stand-in, so the model's calls are scripted.
"""

import json
import tempfile
from pathlib import Path

from pager.doctor.standin import StandIn
from tests.support.network import CorporateProxy
from tests.support.programs import CTXPAGER, execute

CLAUDE = Path(__file__).parent.parent / "tests" / "clients" / "node_modules" / ".bin" / "claude"
HISTORY = 3  # conversations


def main():
    with tempfile.TemporaryDirectory() as name, StandIn() as standin, CorporateProxy() as firewall:
        folder = Path(name)
        file = str(folder / "notes.txt")
        uses = {
            "Write": {"file_path": file, "content": "one"},
            "Read": {"file_path": file},
            "Edit": {"file_path": file, "old_string": "one", "new_string": "two"},
            "Bash": {"command": "true"},
        }
        calls = [[{"type": "tool_use", "name": tool, "input": arguments}] for tool, arguments in uses.items()]
        for number in range(HISTORY + 1):
            replies = iter(calls)
            standin.model = lambda _, replies=replies: next(replies, [{"type": "text", "text": "Done."}])
            options = ["--home", folder / "home", "--upstream", standin.url, "--preset", "frugal"]
            execute(
                *(*CTXPAGER, "run", *options, "--", CLAUDE, "-p", "Go on.", f"--allowedTools={','.join(uses)}"),
                folder=folder,
                ANTHROPIC_API_KEY="fake",
                CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1,
                ENABLE_TOOL_SEARCH="false",
                HF_HUB_OFFLINE=1,
                HTTPS_PROXY=f"http://{firewall.address}",
            ).check_returncode()
            last = standin.calls[-1]
            loaded = [tool for tool in last.json["tools"] if not tool.get("defer_loading")]
            size = len(json.dumps(loaded, ensure_ascii=False, separators=(",", ":")).encode())
            print(f"conversation {number + 1}: {len(loaded)} tools, {size:,} bytes; context {last.usage.context:,}")
        print(f"rejected requests: {len(standin.rejections)}")


if __name__ == "__main__":
    main()
