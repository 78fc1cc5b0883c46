import re
import tomllib
from pathlib import Path

import pytest

import pager
from pager.cli.choices import Choices
from pager.core.errors import UserError
from pager.home.config import PRESETS, Config, read_config
from pager.home.plugins import BUILT_IN
from pager.home.settings import Settings

TEMPLATE = (Path(pager.__file__).parent / "data" / "config.toml").read_text("utf-8")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "config.toml"


def test_the_template_shows_every_key_with_its_default():
    table = tomllib.loads(re.sub(r"(?m)^# (?=\w+ = )", "", TEMPLATE))
    shown = {f"{name}.{key}" for name, keys in table.items() if isinstance(keys, dict) for key in keys}
    assert shown | {name for name in table if not isinstance(table[name], dict)} == Config().values().keys()
    assert Config.of(table).values() == Config().values()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('presett = "frugal"', "no key 'presett'. Did you mean 'preset'?"),
        ("max-context = 1", "Did you mean 'max_context'?"),
        ('preset = "frugl"', "no preset 'frugl'. Did you mean 'frugal'?"),
        ('policy = "LRU"', "no policy 'LRU'. Did you mean 'lru'?"),
        ('policy = "zzz"', "Choose from: priced, none"),
        ("[parameters]\nkep = 1", "Did you mean 'parameters.keep'?"),
        ("[pins]\npath = []", "Did you mean 'pins.paths'?"),
        ('[paging]\nretime = "al"', "'al'. Did you mean 'all'?"),
        ("keep = 1", "Did you mean 'parameters.keep'?"),
        ('[parameters]\nkeep = "few"', "`parameters.keep` can't be 'few'. Expected `int`"),
        ("[parameters]\npatience = nan", "`parameters.patience` can't be nan"),
        ("max_context = -1", "`max_context` can't be -1"),
        ("format = 2\nnew = 1", "newer than this ctxpager"),
        ("preset = frugal", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_the_nearest_valid_word(file, text, said):
    file.write_text(text)
    with pytest.raises(UserError) as error:
        read_config(file)
    assert said in str(error.value)
    assert str(file) in str(error.value)


def test_a_byte_order_mark_and_crlf_change_nothing(file):
    file.write_bytes(b'\xef\xbb\xbfpreset = "frugal"\r\n')
    assert read_config(file).preset == "frugal"


def test_only_a_file_that_was_named_must_exist(tmp_path, file):
    assert Choices().configs(tmp_path) == [Config()]
    with pytest.raises(UserError, match="No such file"):
        Choices(file).configs(tmp_path)


def test_flags_override_the_file_which_overrides_the_preset(tmp_path, file):
    file.write_text('preset = "cautious"\nmax_context = 5\n[parameters]\nhorizon = 7\nkeep = 9')
    choices = Choices(preset="frugal", max_context=90_000, paths=("*.md",), settings=("keep=1",))
    values = choices.for_proxy(tmp_path).values()
    assert (values["max_context"], values["pins.paths"], values["paging.retime"]) == (90_000, ("*.md",), "all")
    assert (values["parameters.keep"], values["parameters.horizon"]) == (1, 7)


def test_another_policy_gets_neither_the_files_parameters_nor_the_presets_savings(tmp_path, file):
    file.write_text("[parameters]\nkeep = 9")
    frugal, mask = Choices(policies=("frugal", "mask")).configs(tmp_path)
    assert (frugal.name, frugal.make_policy().keep) == ("frugal", 9)
    assert (mask.name, mask.make_policy().keep, mask.options().retime) == ("mask", 10, "none")


@pytest.mark.parametrize("name", ["pichay", "mask", "threshold"])
def test_a_proxy_refuses_a_policy_that_would_break_the_thinking(tmp_path, name):
    with pytest.raises(UserError, match="for replay only"):
        Choices(policies=(name,)).for_proxy(tmp_path)


@pytest.mark.parametrize("name", [*BUILT_IN, *PRESETS])
def test_a_choice_reaches_the_proxys_process_unchanged(tmp_path, name):
    settings = Settings(home=tmp_path, config=Config().choosing(name).setting("tools", ["Web*"]))
    assert Settings.from_json(settings.to_json()).config.values() == settings.config.values()
