from typing import Literal

import msgspec


class Finding(msgspec.Struct, frozen=True):
    check: str
    status: Literal["ok", "warning", "failure"]
    detail: str  # unless all is well, it ends with the remedy
