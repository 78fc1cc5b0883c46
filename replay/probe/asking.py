"""The only code of the probe that spends money."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import anthropic

from pager.core.cache import Usage
from pager.core.errors import UserError
from pager.core.plain import Json
from pager.dialects import rawjson
from pager.dialects.messages.responses import read_usage
from pager.doctor.standin.shape import THINKING
from replay.probe.bodies import is_ours, to_ask, without_recalls
from replay.probe.clients import client_for, name_at, remedy_for
from replay.probe.samples import Sample

MAX_RECALLS = 3  # round trips
_MARGIN = 1.2  # for sizes that are estimates
_BYTES_A_TOKEN = 2  # few, for the size of what a recall adds
_LOGIN_BETA = "oauth-"

type Reply = list[Json]


class AtTheCap(Exception):
    pass


class Unusable(Exception):
    """This sample gives no comparison. The message says why."""


class Replies(NamedTuple):
    full: Reply
    again: Reply
    view: Reply
    recalls: int


def expected_cost(sample: Sample) -> float:
    """If each reply is as long as the recorded one, the repeat is read from the cache, and nothing is recalled."""
    (full, view), output = sample.tokens, sample.line.event.usage.output if sample.line.event.usage else 0
    usages = Usage(write_5m=full, output=output), Usage(read=full, output=output), Usage(write_5m=view, output=output)
    return sum(map(sample.model.cost, usages))


@contextmanager
def connect(samples: Sequence[Sample], cap: float) -> "Iterator[Asker]":
    """To the API that the samples were captured from, and no other: their text has been nowhere else."""
    places = {(sample.line.provider, _region_of(sample)) for sample in samples}
    if len(places) > 1:
        raise UserError("These captures are of several providers or regions. Probe those of one at a time.")
    with client_for(*places.pop()) as client:
        yield Asker(client, cap)


class Asker:
    """It sends no request that could take `spent` past the cap, with nothing cached and the longest reply allowed."""

    def __init__(self, client: anthropic.Anthropic, cap: float) -> None:
        self.client = client
        self.spent = 0.0
        self._cap = cap

    def compare(self, sample: Sample) -> Replies:
        history, view = to_ask(without_recalls(sample.body)), to_ask(sample.view())
        full_tokens, view_tokens = sample.tokens
        # Half a comparison would be money wasted.
        self._reserve(expected_cost(sample) + _most(sample, history, full_tokens))
        full, again = self._ask(sample, history, full_tokens), self._ask(sample, history, full_tokens)
        reply, recalls, size = self._ask(sample, view, view_tokens), 0, len(rawjson.dump(view))
        while recalls < MAX_RECALLS and _only_recalls(reply):
            sample = sample.after(reply)
            view, recalls = to_ask(sample.view()), recalls + 1
            reply = self._ask(sample, view, view_tokens + max(len(rawjson.dump(view)) - size, 0) // _BYTES_A_TOKEN)
        if not _only_recalls(reply):
            reply = [block for block in reply if not is_ours(block)]
        return Replies(full, again, reply, recalls)

    def _reserve(self, dollars: float) -> None:
        if self.spent + dollars > self._cap:
            raise AtTheCap

    def _ask(self, sample: Sample, body: Json, tokens: int) -> Reply:
        self._reserve(most := _most(sample, body, tokens))
        begun = False
        try:
            with self.client.messages.stream(
                model=name_at(sample.line.provider, body["model"]),
                max_tokens=body["max_tokens"],
                messages=[],
                extra_body={key: value for key, value in body.items() if key != "model"},
                extra_headers=_headers(sample),
            ) as stream:
                begun = True
                self.spent += most  # until the usage is known: a reply that is cut off is billed too
                message: Json = stream.get_final_message().to_dict(mode="json", warnings=False)
        except (anthropic.BadRequestError, anthropic.RequestTooLargeError) as error:
            raise Unusable(f"the API rejected them: {_reason(error)}") from error
        except anthropic.AnthropicError as error:
            raise UserError(f"The API did not answer: {_reason(error)}. {remedy_for(sample.line.provider)}") from error
        except Exception as error:  # the SDK lets its HTTP library's errors through, once a stream has begun
            if not begun and sample.line.provider:  # each cloud's library has errors of its own for a login
                reason = f"The request could not be sent ({type(error).__name__})."
                raise UserError(f"{reason} {remedy_for(sample.line.provider)}") from error
            if not begun:
                raise
            raise UserError("The API's answer broke off. Check the network, and try again.") from error
        if not message.get("stop_reason"):
            raise UserError("The API's answer broke off. Check the network, and try again.")
        self.spent += sample.model.cost(read_usage(message["usage"])) - most
        if message["stop_reason"] not in ("end_turn", "tool_use", "stop_sequence"):
            raise Unusable(f"a reply ended with {message['stop_reason']}")
        return [_plain(block) for block in message["content"] if block["type"] not in THINKING]


def _region_of(sample: Sample) -> str:
    """Empty where the model's name does not hold it."""
    return sample.line.event.model.removeprefix("vertex/").partition("/")[0] if sample.line.provider == "vertex" else ""


def _most(sample: Sample, body: Json, tokens: int) -> float:
    return sample.model.cost(Usage(write_5m=round(tokens * _MARGIN), output=body["max_tokens"]))


def _only_recalls(reply: Reply) -> bool:
    calls = [block for block in reply if block["type"] == "tool_use"]
    return bool(calls) and all(map(is_ours, calls))


def _plain(block: Json) -> Json:
    """Without what the SDK adds."""
    return {key: value for key, value in block.items() if value is not None}


def _headers(sample: Sample) -> dict[str, str]:
    """The API's version and features as the client asked for them. Not who it was, nor how it had logged in."""
    recorded = sample.line.headers
    betas = [beta.strip() for beta in recorded.get("anthropic-beta", "").split(",")]
    if sample.line.provider == "bedrock":  # it ignores the header, but the SDK would add that to the body's list
        betas = []
    headers = {
        "anthropic-version": recorded.get("anthropic-version", ""),
        "anthropic-beta": ",".join(beta for beta in betas if not beta.startswith(_LOGIN_BETA)),
    }
    return {name: value for name, value in headers.items() if value and value.isascii() and value.isprintable()}


def _reason(error: anthropic.AnthropicError) -> str:
    match getattr(error, "body", None):
        case {"error": {"message": str(message)}} | {"message": str(message)}:
            return message[:200].rstrip(".")
    return str(error)[:200].rstrip(".")
