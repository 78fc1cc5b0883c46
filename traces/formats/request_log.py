"""Logs of API requests: each record is a request's body, or a wrapper with its time and response.

Here a record is unwrapped. `bodies` reads what it holds, and `threads` finds the conversation that it belongs to.
"""

from collections import Counter
from collections.abc import Iterable

from pager.core import traits
from pager.core.history import Purpose
from pager.core.plain import Json, Preamble
from pager.dialects.known import DIALECTS
from pager.dialects.messages import Messages
from pager.dialects.providers.envelopes import envelope_of
from traces.fields import seconds, string, tokens
from traces.formats import bodies
from traces.formats.finishing import finished
from traces.formats.threads import Threads
from traces.records import dig, digest, objects, unquoted
from traces.steps import Step
from traces.trace import Trace
from traces.usage import billed_model, call_usage, openai_usage, other_rates

NAME = "request-log"

_BODY_KEYS = ("request", "request_body", "body", "params", "proxy_server_request", "kwargs")
_RESPONSE_KEYS = ("response", "response_body")
_RESPONSE_BODY_KEYS = (*_RESPONSE_KEYS, "body", "body_raw")
_RESPONSE_SIGNS = {"content", "choices", "output", "usage", "error"}
_TIME_KEYS = ("time", "timestamp", "ts", "created_at", "startTime", "start_time")
_FIRST_ERROR_STATUS = 400


def recognises(record: Json) -> bool:
    return bool(_body(record))


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    return traces_of(name, objects(records, warnings), warnings)


def traces_of(name: str, records: Iterable[Json], warnings: Counter[str]) -> list[Trace]:
    log = _Log(warnings)
    for record in records:
        log.take(record)
    conversations = log.threads.conversations()
    traces = []
    for number, steps in enumerate(conversations, 1):
        label, dialect = f"{name}/{number}" if len(conversations) > 1 else name, log.dialects[steps[-1]]
        trace = finished(Trace(label, dialect, [], folder=_folder(steps[0]), whole_requests=True), steps)
        if dialect == Messages.name:
            trace.provider = ""  # whoever serves that API follows its rules
        traces.append(trace)
    return traces


def asks_for_a_reply(url: str) -> bool:
    """Whether this is the endpoint of a call, and not one that counts tokens or has nothing to do with a model."""
    served = DIALECTS.serving(url)
    return served is not None and served[0].paths[served[1]] is Purpose.MAIN


class _Log:
    def __init__(self, warnings: Counter[str]) -> None:
        self.threads = Threads(warnings)
        self.dialects: dict[Step, str] = {}
        self._warnings = warnings
        self._preambles: dict[int, Preamble] = {}

    def take(self, record: Json) -> None:
        url = string(dig(record, "request", "url") or record.get("url"))
        if DIALECTS.serving(url) and not asks_for_a_reply(url):
            return
        if not (body := _body(record)):
            self._warnings["records without a request skipped"] += 1
            return
        wrapped = next((record[key] for key in _RESPONSE_KEYS if key in record), None)
        response = _response(wrapped)
        status = tokens(wrapped, "status_code") or tokens(wrapped, "status")
        if response.get("error") or status >= _FIRST_ERROR_STATUS or record.get("status") == "failure":
            self._warnings["failed requests skipped"] += 1
        elif record.get("cache_hit") in (True, "True"):
            self._warnings["requests that the gateway answered itself skipped"] += 1
        elif request := bodies.request_of(body, self._warnings):
            step = self.threads.add(request.messages, bodies.reply_of(response, self._warnings))
            self.dialects[step] = request.dialect
            preamble = request.preamble
            step.preamble = self._preambles.setdefault(digest([preamble.system, preamble.tools]), preamble)
            step.id, step.time, step.ttl = str(response.get("id") or ""), _time(record, response), request.ttl
            step.miss_reason = string(dig(response, "diagnostics", "cache_miss_reason", "type"))
            step.auto_mode = body.get("safeguards") is not None
            usage = response.get("usage") or record.get("usage")
            step.model = billed_model(_model(body, response, url), {"speed": dig(usage, "speed") or body.get("speed")})
            if bodies.is_openai_response(response) or dig(usage, "prompt_tokens"):
                step.usage = openai_usage(usage)
            else:
                step.usage, step.further = call_usage(usage, step.ttl)
            self._warnings += other_rates(usage)


def _body(record: Json) -> Json:
    """The record, or the request that is nested in it. Empty if there is none."""
    if bodies.is_request(record):
        return unquoted(record.get("model_parameters")) | record  # LiteLLM keeps the tools there
    return next((body for key in _BODY_KEYS if key in record if (body := _body(unquoted(record[key])))), {})


def _response(logged: object) -> Json:
    """The response that this is, wraps, or streams. Empty if there is none."""
    if not (found := unquoted(logged)):
        return bodies.joined(logged) if isinstance(logged, str) else {}
    if any(found.get(sign) for sign in _RESPONSE_SIGNS):
        return found
    return next(filter(None, (_response(found[key]) for key in _RESPONSE_BODY_KEYS if key in found)), {})


def _time(record: Json, response: Json) -> float | None:
    logged = [dig(holder, key) for holder in (record, record.get("request")) for key in _TIME_KEYS]
    times = map(seconds, [*logged, response.get("created"), response.get("created_at")])
    return next((time for time in times if time is not None), None)


def _model(body: Json, response: Json, url: str) -> str:
    """On Bedrock and Vertex it is not in the body."""
    envelope = envelope_of(url)
    in_path = envelope.model_prefix + envelope.model if envelope else ""
    return string(body.get("model")) or in_path or string(response.get("model"))


def _folder(first: Step) -> str:
    """The agent's folder, if it tells the model."""
    system = first.preamble.system if first.preamble else []
    opening = [block for message in first.before for block in message["content"]]
    texts = [block["text"] for block in (*system, *opening) if block["type"] == "text"]
    return next(
        (found[1].strip() for pattern in traits.FOLDER for text in texts if (found := pattern.search(text))), ""
    )
