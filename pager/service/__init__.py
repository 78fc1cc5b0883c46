"""The engine with its store, its clock and its bytes: all that a proxy needs, and nothing of how it is connected."""

from pager.service.service import CLOCK_HEADER, Service
from pager.service.transit import Transit

__all__ = ["CLOCK_HEADER", "Service", "Transit"]
