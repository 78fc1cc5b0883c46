"""What `/metrics` serves: this process's events, summed. No label names a conversation, a project or a user."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from pager.core.events import Event
from pager.proxy.own_routes import Answer

_DELAYS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, namespace="ctxpager", registry=registry)

        self._requests = counter("requests", "Requests for the model, by status; 0 is no response.", "status")
        self._untouched = counter("untouched_requests", "Those that went on as they came.")
        self._edited = counter("edited_requests", "Those in which an edit of each kind was in force.", "edit")
        self._missed = counter("missed_tokens", "Tokens that the cache should have held, and that count against us.")
        self._tokens = counter("tokens", "Tokens as the API reported them.", "kind")
        self._cost = counter("cost_dollars", "Their cost at list prices, where these are known.")
        self._cost_without = counter("estimated_cost_without_dollars", "An estimate of that cost with no paging.")
        self._cost_shadow = counter("estimated_shadow_cost_dollars", "Under --shadow, an estimate of it with paging.")
        self._collections = counter("collections", "Collections.")
        self._pages = counter("pages_out", "Pages that left a view.")
        self._faults = counter("faults", "Pages that the model needed while they were out.", "kind")
        self._failures = counter("failures", "Things that went wrong in ctxpager; the log names them.")
        self._trips = counter("breaker_trips", "Times that the circuit breaker paused a conversation's collections.")
        self._paused = counter("paused_requests", "Requests at which collections were paused.", "by")
        self._added = Histogram(
            "ctxpager_added_seconds", "The time that rendering took.", buckets=_DELAYS, registry=registry
        )

    def add(self, event: Event) -> None:
        self._requests.labels(event.status).inc()
        self._untouched.inc(bool(event.untouched))
        self._collections.inc(bool(event.collection))
        self._pages.inc(max(event.pages_out, 0))
        self._failures.inc(len(event.failures))
        self._trips.inc(event.tripped)
        self._added.observe(event.added_ms / 1000)
        if event.paused:
            self._paused.labels(event.paused).inc()
        for kind, count in event.faults.items():
            self._faults.labels(kind).inc(count)
        for edit in () if event.shadow or event.counting else event.edits:
            self._edited.labels(edit).inc()
        self._missed.inc(event.missed)
        for usage in filter(None, (event.usage, event.further)):
            for kind in usage.__struct_fields__:
                self._tokens.labels(kind).inc(max(getattr(usage, kind), 0))
        if not event.assumed_prices:
            self._cost.inc(max(event.cost, 0))
            self._cost_without.inc(max(event.cost_without, 0))
            self._cost_shadow.inc(max(event.shadow.cost, 0) if event.shadow else 0)

    def answer(self) -> Answer:
        return Answer(generate_latest(self._registry), CONTENT_TYPE_PLAIN_0_0_4)
