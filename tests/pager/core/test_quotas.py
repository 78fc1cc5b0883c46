from pager.core.quotas import Quota, quotas


def codex(window, used, minutes, resets=""):
    values = {"used-percent": used, "window-minutes": minutes, "reset-at": resets}
    return {f"x-codex-{window}-{name}": value for name, value in values.items()}


def test_codexs_limits_are_named_by_their_windows_as_claudes_are():
    headers = codex("primary", "12.5", "300", "1800000000") | codex("secondary", "0", "10080")
    assert quotas(headers) == {"5h": Quota(0.125, 1.8e9), "7d": Quota(0)}


def test_a_limit_that_the_plan_does_not_have_is_not_shown():
    assert quotas(codex("primary", "50", "") | codex("secondary", "0", "0")) == {"primary": Quota(0.5)}
