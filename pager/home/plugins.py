"""Policies by name: ours, and those that other packages add through the entry-point group `ctxpager.policies`."""

from pager.core.errors import UserError, unknown
from policies import Policy
from policies.lru import LeastRecentlyUsed
from policies.mask import SlidingMask
from policies.none import NoPaging
from policies.pichay import Pichay
from policies.priced import Priced
from policies.threshold import Threshold
from policies.working_set import WorkingSet

GROUP = "ctxpager.policies"
BUILT_IN: dict[str, type[Policy]] = {
    "priced": Priced,
    "none": NoPaging,
    "lru": LeastRecentlyUsed,
    "working-set": WorkingSet,
    "pichay": Pichay,
    "mask": SlidingMask,
    "threshold": Threshold,
}


def policy_class(name: str, also_valid: tuple[str, ...] = ()) -> type[Policy]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    from importlib.metadata import entry_points

    plugins = entry_points(group=GROUP)
    if name not in plugins.names:
        raise unknown("policy", name, [*BUILT_IN, *also_valid, *sorted(plugins.names)])
    try:
        found = plugins[name].load()
    except Exception as error:
        raise UserError(f"The policy {name!r} can't be loaded: {error!r}. Reinstall its package.") from error
    if not isinstance(found, type) or not hasattr(found, "decide"):
        raise UserError(f"The policy {name!r} is not a class with a `decide` method. Mend its entry point.")
    return found
