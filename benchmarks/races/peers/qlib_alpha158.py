"""Alpha158 through Qlib's loader, on one core. Prints its CPU seconds, and saves the last bar's values.

The arguments are an .npz file of prices and the file to write. Making Qlib's store is not timed.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import qlib
from qlib.contrib.data.loader import Alpha158DL

FIELDS = ("open", "high", "low", "close", "vwap", "volume")


def write_store(prices, folder):
    """A symbol's field is a file of float32: the place of its first day in the calendar, then its values."""
    days, spans = np.datetime_as_string(prices["dates"], "D"), []
    for column, symbol in enumerate(prices["symbols"]):
        first, last = np.flatnonzero(~np.isnan(prices["close"][:, column]))[[0, -1]]
        spans.append(f"{symbol}\t{days[first]}\t{days[last]}")
        (own := folder / "features" / symbol.lower()).mkdir(parents=True)
        for field in FIELDS:
            values = np.append(first, prices[field][first : last + 1, column])
            values.astype("<f4").tofile(own / f"{field}.day.bin")
    for name, lines in {"calendars/day.txt": days, "instruments/all.txt": spans}.items():
        (folder / name).parent.mkdir()
        (folder / name).write_text("\n".join(lines))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store:
        write_store(dict(np.load(sys.argv[1])), Path(store))
        qlib.init(provider_uri=store, region="us", kernels=1)
        began = time.process_time()
        values = Alpha158DL().load("all")["feature"]
        print(time.process_time() - began)
    np.savez(sys.argv[2], **values.loc[values.index[-1][0]])
