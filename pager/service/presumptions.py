"""What a provider is presumed to lack, until its usage has been seen.

A presumption is entered as a proved quirk of the upstream. So it ends as any quirk does: when a call refutes it, or
after a week without a sign of it.
"""

from pager.core.history import Request
from pager.core.models import Model
from pager.dialects.providers.table import Lack, Provider
from pager.engine.state.records import Records
from pager.engine.state.upstreams import Quirk, Sign, Upstream


class Presumptions:
    """Gives the record of an upstream its first content."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._met: set[bytes] = set()

    def enter(self, provider: Provider, request: Request, model: Model, now: float) -> None:
        """Call it before the engine gets a request. It does nothing once anything is known of that model there."""
        upstream = Upstream(request.caller.upstream, request.model)
        if not provider.lacks or not request.is_main or upstream.key in self._met:
            return
        betas = request.caller.betas
        signs = {Quirk(lack.quirk): Sign.PROOF for lack in provider.lacks if _holds(lack, model, betas)}
        if signs and not self._records.known("", upstream.key).upstream:
            self._records.note(upstream.after(signs, now))
        self._met.add(upstream.key)


def _holds(lack: Lack, model: Model, betas: str) -> bool:
    if lack.unless_beta and lack.unless_beta in betas:
        return False
    return not lack.models or any(name in lack.models for name in model.names)
