"""What the engine does besides following its policy. A change affects later decisions only, never a frozen plan."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Options:
    max_context: int = 0  # tokens; a ceiling that is kept whatever it costs
