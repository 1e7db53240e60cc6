"""An account at one close, in plain values."""

from dataclasses import asdict, dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Holding:
    """A position, or a symbol that was stopped out. Shares and prices are adjusted ones.

    `price` is the last close. `stopped` names the stop that was hit, until a later decision sets a weight.
    `stop_price` and `take_profit_price` are the levels for the next bar. They follow from the rest.
    """

    shares: float
    price: float
    entry_price: float
    best_price: float
    stopped: str | None = None
    stop_price: float | None = None
    take_profit_price: float | None = None


@dataclass(frozen=True)
class Claim:
    """A settled holding that may trade again. It is `spent` once the account has traded since."""

    shares: float
    price: float
    settled_at: float
    spent: bool


@dataclass(frozen=True)
class AccountState:
    """All that a ledger needs to go on from the close of `date`. JSON keeps `to_dict()` to the last bit.

    `gross` and `net` are the positions' value. `targets` is that close's decision, which is not yet traded;
    a symbol that it does not name is left alone.
    """

    date: str
    equity: float
    cash: float
    gross: float
    net: float
    holdings: dict[str, Holding]
    claims: dict[str, Claim]
    targets: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            name: {symbol: kind(**each) for symbol, each in values[name].items()}
            for name, kind in (("holdings", Holding), ("claims", Claim))
        }
        return cls(**values | parts)
