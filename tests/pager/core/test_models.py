from datetime import date

import pytest

from pager.core.cache import Usage
from pager.core.errors import UserError
from pager.core.models import Models, bundled_models

PRICES = "prices = { input = 1, output = 2, write_5m = 3, write_1h = 4, read = 5 }"


def test_each_kind_of_token_is_billed_at_its_own_price():
    usage = Usage(uncached=1000, read=100_000, write_5m=2000, write_1h=3000, output=500)
    assert bundled_models()["claude-opus-5-6"].cost(usage) == pytest.approx(0.004 + 0.02 + 0.01 + 0.024 + 0.01)


def test_a_long_prompt_is_billed_whole_at_the_long_price():
    haiku = bundled_models()["claude-haiku-5-5"]
    assert haiku.cost(Usage(uncached=100_000)) == pytest.approx(0.01)
    assert haiku.cost(Usage(uncached=100_000, read=1)) == pytest.approx(0.05, rel=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "claude-sonnet-4-5-20250929",
        "claude-sonnet-4-5@20250929",
        "claude-sonnet-4-5-latest",
        "claude-sonnet-4-5[1m]",
        "anthropic/claude-sonnet-4.5",
        "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    ],
)
def test_a_model_is_found_under_a_decorated_name(name):
    assert "claude-sonnet-4-5" in bundled_models()[name].names


@pytest.mark.parametrize("name", ["", "gpt-9", "claude-opus-5-99"])
def test_an_unknown_model_gets_assumed_prices_and_binds_its_thinking(name):
    model = bundled_models()[name]
    assert model.assumed
    assert model.binds_thinking


@pytest.mark.parametrize("name", bundled_models().names)
def test_bundled_writes_cost_the_documented_multiple_of_input(name):
    prices = bundled_models()[name].prices
    short, long = {"marked": (1.25, 2), "ends": (1.25, 2.5), "prefix": (1, 1)}[Models()[name].caching]
    assert (prices.write_5m, prices.write_1h) == pytest.approx((short * prices.input, long * prices.input))
    assert prices.read <= prices.input / (2 if name.startswith("gpt-4") else 10) + 1e-9


def test_an_unknown_openai_model_is_given_no_larger_window_than_the_newest_has():
    models = bundled_models().assuming("openai")
    assert not models["gpt-6.2-sol"].assumed and models["gpt-9"].window <= models["gpt-6.2-sol"].window


def test_a_users_file_overrides_and_adds_to_the_table(tmp_path):
    path = tmp_path / "models.toml"
    path.write_text(f'as_of = 2027-01-01\n[[models]]\nnames = ["claude-opus-5-6", "mine"]\n{PRICES}', "utf-8-sig")
    models = Models(path)
    assert models["claude-opus-5-6"].prices.read == models["mine"].prices.read == 5
    assert models["claude-opus-5"] == bundled_models()["claude-opus-5"]
    assert models.as_of == date(2027, 1, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "Can't read"),
        ("not toml", "Can't read"),
        (f'[[models]]\nnames = ["mine"]\nwindoe = 1\n{PRICES}', "windoe"),
        ("format = 2", "Upgrade"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_it(tmp_path, text, cause):
    path = tmp_path / "models.toml"
    if text:
        path.write_text(text)
    with pytest.raises(UserError, match=cause) as error:
        Models(path)
    assert str(path) in str(error.value)
    assert "\n" not in str(error.value)
