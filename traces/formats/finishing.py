"""From a reader's steps to the trace of an agent that may run on any vendor's model."""

from pager.core.projects import project_name
from traces.formats.openai import PROVIDER
from traces.steps import Step, to_calls
from traces.trace import Trace


def finished(trace: Trace, steps: list[Step]) -> Trace:
    """`trace` with its calls, its project and its provider.

    Other vendors than Anthropic cache without markers, so their unknown models are taken for OpenAI's.
    """
    trace.calls = to_calls(steps, trace.warnings)
    trace.project = trace.project or project_name(trace.folder)
    if any(call.model and "claude" not in call.model.lower() for call in trace.calls):
        trace.provider = PROVIDER
    return trace


def lasting_id(step: Step) -> str:
    """An id that a fork's copy of the call has too, for agents that record none. Empty if the call can't be told."""
    return f"{step.time} {step.usage.context} {step.usage.output}" if step.time and step.usage else ""
