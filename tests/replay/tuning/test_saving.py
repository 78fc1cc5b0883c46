import pytest

from pager.home import config as configs
from pager.home.config import read_config
from replay.tuning.saving import save

TEMPLATE = (configs._DATA / "config.toml").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "",
        TEMPLATE,
        'policy = "cautious" # no newline',
        "parameters = { keep = 5 }  # inline\n",
        "parameters.keep = 5\n# dotted\n[store]\nkeep_days = 7\n",
        "\ufeff# Windows\r\n[parameters]\r\nkeep = 5\r\n\r\n[pins]\r\npaths = ['*.md']\r\n",
    ],
)
def test_only_the_tuned_values_change_however_the_file_is_written(tmp_path, text):
    real, link = tmp_path / "dotfile.toml", tmp_path / "config.toml"
    real.write_bytes(text.encode())
    link.symlink_to(real)
    before = read_config(link)
    assert save(before, {"keep": 7, "need": 0.125}, link, tmp_path) == link and link.is_symlink()
    assert read_config(real) == before.setting("keep", 7).setting("need", 0.125)
    assert all(line[line.index("#") :] in real.read_text() for line in text.splitlines() if "#" in line)


def test_another_policy_gets_a_copy_without_the_parameters_of_the_first(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text("[parameters]\nkeep = 5\n")
    copy = save(read_config(path).choosing("pichay"), {"age": 9}, path, tmp_path)
    assert (read_config(copy).policy, read_config(copy).parameters) == ("pichay", {"age": 9})
    assert read_config(path).parameters == {"keep": 5}
