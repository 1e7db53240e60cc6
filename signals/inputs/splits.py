"""Validation splits by date, purged of the rows whose labels reach across."""

import numpy as np

from ...core.errors import UserError

type Split = tuple[np.ndarray, np.ndarray]  # the places of the training rows, and of the validation rows


def purged_splits(
    starts: np.ndarray, ends: np.ndarray, count: int, share: float | None = None, forward: bool = True
) -> list[Split]:
    """Validates on `count` consecutive blocks of dates, which fill the last `share` of them.

    Row i is decided on `starts[i]` and its label is complete on `ends[i]`, both dates or both bar numbers,
    in any order. A row trains only if its label is complete before the block's first date. Without a `share`,
    the first training block is as long as the others. If not `forward`, the blocks fill all dates, and rows
    after the end of a block's last label train too.
    """
    dates = np.unique(starts)
    share = 1.0 if not forward else count / (count + 1) if share is None else share
    validated = dates[len(dates) - min(max(round(share * len(dates)), count), len(dates)) :]
    splits = []
    for block in np.array_split(validated, count) if len(validated) >= count else ():
        inside = (starts >= block[0]) & (starts <= block[-1])
        trains = ends < block[0]
        if not forward:
            trains |= starts > ends[inside].max()
        if trains.any():
            splits.append((np.flatnonzero(trains), np.flatnonzero(inside)))
    if len(splits) < count:
        raise TooFewDates(
            f"{len(dates):,} dates are too few for {count} purged validation split{'s' * (count > 1)}. "
            "Raise --train, or lower the horizon."
        )
    return splits


class TooFewDates(UserError):
    """A split would have nothing to train or to validate on."""
