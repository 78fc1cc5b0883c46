"""What `install` and `uninstall` do to the files of a scratch HOME."""

import json
import sys

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from pager.cli.main import main
from pager.launch import jsonc
from tests.support.programs import execute

EDITOR = f"{'Library/Application Support' if sys.platform == 'darwin' else '.config'}/Code/User/settings.json"
AGENT = ".claude/settings.json"


class Home:
    def __init__(self, path):
        self.path, self.shell = path, "bash"

    def write(self, name, content):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content)
        (self.path / name).chmod(0o640)

    def read(self, name):
        return (self.path / name).read_text(errors="replace")

    def state(self):
        return {p: (p.lstat().st_mode, p.is_file() and p.read_bytes()) for p in self.path.rglob("*")}

    def type(self, *words, answer=""):
        unset = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "ZDOTDIR"))
        variables = unset | {"HOME": str(self.path), "SHELL": f"/bin/{self.shell}"}
        return CliRunner().invoke(main, words, input=answer, env=variables, catch_exceptions=False)


@pytest.fixture
def home(tmp_path):
    (path := tmp_path / "it's my home").mkdir()
    return Home(path)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "sh"])
def test_an_empty_home_is_empty_again(home, shell):
    home.shell = shell
    assert home.type("install", answer="y\n").exit_code == 0
    assert "launch" in json.loads(home.read(AGENT))["processWrapper"]
    assert home.type("uninstall", "--yes").exit_code == 0
    assert home.state() == {}
    assert "nothing to undo" in home.type("uninstall").stdout


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"{}",
        b'{"env":{"ANTHROPIC_API_KEY":"sk-secret"}}',
        b'\xef\xbb\xbf{\r\n\t"a": [1, {"processWrapper": "x"}]\r\n}\r\n',
        b'// {caf\xe9\n{ // mine\n  /* "b": 1, */\n  "url": "http://x/*y*/",\n}',
    ],
)
def test_files_come_back_byte_for_byte_with_their_links_and_modes(home, content):
    for name in (AGENT, EDITOR):
        home.write(name, content)
    home.write("dotfiles/bashrc", b"alias caf\xe9=ls")
    (home.path / ".bashrc").symlink_to("dotfiles/bashrc")
    before = home.state()
    shown = home.type("install", "--yes").stdout
    assert all(str(home.path / name) in shown for name in (AGENT, EDITOR, ".bashrc"))
    assert "claudeCode.claudeProcessWrapper" in jsonc.parse(home.read(EDITOR))
    assert "\nexport PATH=" in home.read("dotfiles/bashrc")
    installed = home.state()
    assert [path for path, (_, text) in installed.items() if text and b"sk-secret" in text and path not in before] == []
    home.type("install", "--yes")
    assert home.state() == installed
    home.type("uninstall", "--yes")
    assert home.state() == before


def test_what_the_user_changed_in_between_stays(home):
    home.type("install", "--yes")
    home.write(AGENT, json.dumps({"model": "opus"} | json.loads(home.read(AGENT)), indent=2).encode())
    home.write(".bashrc", home.read(".bashrc").encode() + b"alias l=ls\n")
    home.type("uninstall", "--yes")
    assert (home.read(AGENT), home.read(".bashrc")) == ('{\n  "model": "opus"\n}', "alias l=ls\n")


@pytest.mark.parametrize(
    ("content", "why"), [(b'{"processWrapper": "/corp"}', "already sets"), (b'{"a": ', "not valid")]
)
def test_a_launcher_of_the_users_and_a_broken_file_are_left_alone(home, content, why):
    home.write(AGENT, content)
    assert why in home.type("install", "--yes", "--no-statusline").stdout
    assert home.read(AGENT) == content.decode()
    home.type("uninstall", "--yes")
    assert home.read(AGENT) == content.decode()


@pytest.mark.parametrize("answer", ["n\n", ""])
def test_without_a_yes_nothing_changes(home, answer):
    done = home.type("install", answer=answer)
    assert (done.exit_code, home.state()) == (1, {}) and "--yes" in done.stderr


VALUES = st.recursive(
    st.none() | st.integers() | st.text(), lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=5
)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.dictionaries(st.text(max_size=2), VALUES, max_size=3), st.sampled_from([None, 0, 2, "\t"]), st.text())
def test_a_member_is_added_to_any_object_and_removed_exactly(table, indent, value):
    text = json.dumps(table, indent=indent, ensure_ascii=False)
    added = jsonc.add(text, "key", value)
    assert json.loads(added) == jsonc.parse(added) == table | {"key": value}
    assert jsonc.remove(added, "key", value) == text


def status_line(home, **variables):
    """As the agent runs it."""
    command = jsonc.parse(home.read(AGENT))["statusLine"]["command"]
    return execute("/bin/sh", "-c", command, folder=home.path, stdin='{"session_id": "s"}', **variables).stdout


OWN_LINE = rb"""{"statusLine": { // mine
  "command": "printf '%s caf\u00e9 \u0027; cut -c3-9 | tr -d \"\\n\" # it's \\u0027 \/",
  "type": "command", "padding": 1}}"""


def test_the_status_line_goes_beside_the_users_own_which_comes_back_byte_for_byte(home):
    home.write(AGENT, OWN_LINE)
    own = status_line(home)
    assert "your own status line" in home.type("install", "--yes").stdout
    home.type("install", "--yes")
    assert status_line(home) == f"{own} | ctxpager: not running\n" == " café session | ctxpager: not running\n"

    script = home.path / ".config" / "ctxpager" / "statusline"
    script.write_text(script.read_text().replace(sys.executable, "/removed/python"))
    assert status_line(home) == f"{own}\n"
    home.type("uninstall", "--yes")
    assert home.read(AGENT) == OWN_LINE.decode()


@pytest.mark.parametrize("own", [None, {"type": "command", "command": "echo 'é' \"'\""}])
def test_the_status_line_is_restored_after_the_agent_has_rewritten_its_settings(home, own):
    before = {"statusLine": own} if own else {}
    home.write(AGENT, json.dumps(before).encode())
    home.type("install", "--yes")
    home.write(
        AGENT, json.dumps({"model": "opus"} | json.loads(home.read(AGENT)), indent=2, ensure_ascii=False).encode()
    )
    home.type("uninstall", "--yes")
    assert json.loads(home.read(AGENT)) == {"model": "opus"} | before


def test_a_status_line_that_is_declined_or_replaced_is_left_to_the_user(home):
    home.type("install", "--yes", "--no-statusline")
    assert "statusLine" not in home.read(AGENT)
    home.type("install", "--yes")
    theirs = {"statusLine": {"type": "command", "command": "date"}}
    home.write(AGENT, json.dumps(json.loads(home.read(AGENT)) | theirs).encode())
    home.type("uninstall", "--yes")
    assert json.loads(home.read(AGENT)) == theirs
