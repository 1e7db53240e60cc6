"""Trading variants through vectorbt's Rust engine. Prints its CPU seconds and each variant's final equity.

The argument is an .npz file of closes, forecasts, and each variant's rule, k and commission. All variants go
through one call, which is vectorbt's fast way.
"""

import sys
import time

import numpy as np
import pandas as pd
import vectorbt as vbt


def final_equities(close, forecasts, rules, ks, bps):
    ranks = {
        "A": (-forecasts).argsort(axis=1).argsort(axis=1),
        "B": forecasts.argsort(axis=1).argsort(axis=1),
    }
    weights = np.hstack([(ranks[rule] < k) / k for rule, k in zip(rules, ks)])
    weights[-1] = np.nan  # nextbar does not trade on the last bar's decision
    symbols = close.shape[1]
    portfolio = vbt.Portfolio.from_orders(
        pd.DataFrame(np.tile(close, len(rules))),
        weights,
        size_type="targetpercent",
        direction="longonly",
        fees=np.repeat(bps / 1e4, symbols)[None],
        init_cash=1e6,
        group_by=np.repeat(np.arange(len(rules)), symbols),
        cash_sharing=True,
        call_seq="auto",
        engine="rust",
    )
    return portfolio.final_value().tolist()


saved, seconds = dict(np.load(sys.argv[1])), []
for _ in range(4):
    began = time.process_time()
    finals = final_equities(**saved)
    seconds.append(time.process_time() - began)
print(min(seconds), *finals)
