from policies import Moment, Quote


def moment(pages, price=0, **fields):
    """A turn's start, at which any collection costs `price`."""

    def quote(chosen, major):
        return Quote(sum(page.tokens for page in chosen) + major * fields.get("ledger_tokens", 0), price)

    usual = {"call": 50, "turn": 2, "turn_start": True, "calls_stay": False, "context": 150_000, "cached": 150_000}
    usual |= {"rent": 0.05, "write": 1.25, "frontier": 0, "ledger_tokens": 0, "collected": 0, "faults": []}
    return Moment(pages=pages, quote=quote, **usual | fields)
