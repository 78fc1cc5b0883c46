"""A stand-in for the Messages API, for the demo, the tests and the benchmarks.

It follows the API's documented rules: what is rejected, what thinking is bound to, and what the prompt cache bills.
It shares the prices and the record of usage with the engine, and nothing else, so it can judge the engine's requests
and contradict its forecasts. `CacheRules` makes its cache differ from the API's.
"""

from pager.doctor.standin.api import Answer, Api, events
from pager.doctor.standin.rules import CacheRules
from pager.doctor.standin.server import Received, Scripted, StandIn
from pager.doctor.standin.shape import Rejected

__all__ = ["Answer", "Api", "CacheRules", "Received", "Rejected", "Scripted", "StandIn", "events"]
