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
        "global.anthropic.claude-sonnet-4-5-v1",
        "anthropic.claude-sonnet-4-5-20250929-v1:0:200k",
        "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "bedrock/converse/apac.anthropic.claude-sonnet-4-5-v2:0",
        "publishers/anthropic/models/claude-sonnet-4-5@default",
        "openrouter/anthropic/claude-4.5-sonnet-20250929:thinking",
        "fast-gateway/claude-sonnet-4.5:nitro",
        "databricks-claude-sonnet-4-5",
        "anthropic--claude-4.5-sonnet",
        "claude-4-5-sonnet-high-thinking",
        "claude-sonnet-4-5-thinking-16000",
        "claude-sonnet-4.5-1m",
        "claude_sonnet_45",
        "Claude Sonnet 4.5 (Thinking)",
        "sonnet-4.5[1M]",
    ],
)
def test_a_model_is_found_under_a_decorated_name(name):
    assert "claude-sonnet-4-5" in bundled_models()[name].names


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("claude-opus-4-0", "claude-opus-4"),
        ("claude-opus-4-20250514", "claude-opus-4"),
        ("claude-sonnet-4-1m", "claude-sonnet-4"),
        ("azure/gpt-5.4-2026-03-05", "gpt-5.4"),
        ("databricks-gpt-5-4-mini", "gpt-5.4-mini"),
        ("openai.gpt-5.5-xhigh", "gpt-5.5"),
    ],
)
def test_a_decoration_is_not_taken_for_a_version(name, listed):
    assert listed in bundled_models()[name].names


@pytest.mark.parametrize(
    ("name", "dollars", "is_lacking"),
    [
        ("claude-opus-5-fast", 10, False),
        ("anthropic/claude-4.6-opus-fast-20260407", 30, False),
        ("claude-opus-5-5[1m]-fast", 8, False),
        ("claude-sonnet-5-fast", 2, True),
        ("claude-sonnet-5", 2, False),
    ],
)
def test_fast_mode_has_its_own_prices_where_they_are_known(name, dollars, is_lacking):
    models = bundled_models()
    assert (models[name].cost(Usage(uncached=10**6)), models.lacks_fast_prices(name)) == (dollars, is_lacking)


def test_a_users_price_for_one_spelling_holds_for_no_other(tmp_path):
    path = tmp_path / "models.toml"
    path.write_text(f'[[models]]\nnames = ["eu.anthropic.claude-opus-5", "claude-3-7-sonnet"]\n{PRICES}')
    models = Models(path)
    names = ["eu.anthropic.claude-opus-5", "anthropic/claude-opus-5", "claude-3.7-sonnet@20250219"]
    assert [models[name].prices.input for name in names] == [1, 5, 1]


@pytest.mark.parametrize(
    "name",
    [
        "",
        "gpt-9",
        "gpt-5-pro",
        "claude-opus-5-99",
        "claude-opus",
        "tiny-8b-claude-4.6-opus-distilled",
        "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1b2c3",
    ],
)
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
        ("not toml", "not valid TOML"),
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
