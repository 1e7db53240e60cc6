"""A date that a user gave as the end of something."""

import pandas as pd

from .errors import UserError


def end_of(name: str, date: object) -> pd.Timestamp:
    """A year, a month or a day lasts to its last moment. A time stays as it is."""
    text = str(date).strip()
    try:
        moment = pd.to_datetime(text, format="ISO8601")
        if moment is pd.NaT:
            raise ValueError(text)
        if ":" in text:
            return moment
        return pd.Period(text if len(text) < 8 else moment.date().isoformat()).end_time.floor("us")
    except ValueError:
        raise UserError(f"{name} must be a date such as 2020-12-31, not '{date}'.") from None
