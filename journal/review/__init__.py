"""A journal against its backtest: the same decisions, the expected results, the real costs."""
