"""The automatic cache of the OpenAI stand-in."""

import pytest

from pager.doctor.standin import CacheRules
from pager.doctor.standin.openai import OpenAiApi

KEEPS_ENDS, KEEPS_PREFIXES = "gpt-5.6-sol", "gpt-5.5"
both_kinds = pytest.mark.parametrize("model", [KEEPS_ENDS, KEEPS_PREFIXES])


def usage(api, model, prompts, now=0, **fields):
    items = [{"role": "user", "content": "Go. " * 2000}]
    for n in range(1, prompts):
        items += [{"role": "assistant", "content": "OK."}, {"role": "user", "content": f"Step {n}."}]
    return api.respond(api.accept({"model": model, "input": items} | fields), [], now).usage


@both_kinds
def test_an_entry_lasts_for_the_models_lifetime_from_its_last_hit(model):
    api = OpenAiApi()
    size = usage(api, model, 1).context
    assert [usage(api, model, 1, now).read for now in (1800, 3600, 5401)] == [size, size, 0]


@pytest.mark.parametrize(("model", "hits"), [(KEEPS_ENDS, False), (KEEPS_PREFIXES, True)])
def test_only_earlier_models_hit_in_the_middle_of_a_prompt(model, hits):
    api = OpenAiApi()
    usage(api, model, 3)
    shorter = usage(api, model, 2)
    assert shorter.read == (shorter.context if hits else 0)


@pytest.mark.parametrize(("rules", "steps"), [(CacheRules(), 20), (CacheRules(lookback=2), 2)])
def test_later_models_look_back_a_number_of_steps(rules, steps):
    near, far = OpenAiApi(rules=rules), OpenAiApi(rules=rules)
    size = usage(near, KEEPS_ENDS, 1).context
    usage(far, KEEPS_ENDS, 1)
    assert (usage(near, KEEPS_ENDS, steps + 1).read, usage(far, KEEPS_ENDS, steps + 2).read) == (size, 0)


@pytest.mark.parametrize(
    ("model", "rules", "kind"),
    [
        (KEEPS_ENDS, CacheRules(), "read"),
        (KEEPS_ENDS, CacheRules(hits=False), "write_5m"),
        (KEEPS_ENDS, CacheRules(caches=False), "uncached"),
        (KEEPS_PREFIXES, CacheRules(hits=False), "uncached"),
    ],
)
def test_a_repeated_request_is_billed_by_the_rules(model, rules, kind):
    api = OpenAiApi(rules=rules)
    size = usage(api, model, 1).context
    assert getattr(usage(api, model, 1), kind) == size


@both_kinds
def test_another_key_or_a_lost_cache_misses(model):
    api = OpenAiApi()
    usage(api, model, 1)
    assert usage(api, model, 1, prompt_cache_key="other").read == 0
    api.lose_cache()
    assert usage(api, model, 1).read == 0
