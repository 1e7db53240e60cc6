"""The sets of formulas that can be asked for by name."""

WINDOWS = (5, 10, 20, 30, 60)


def alpha158() -> dict[str, str]:
    """Qlib's standard inputs, under its names: 9 candle shapes, 4 prices, and 29 statistics in 5 windows."""
    candle = {
        "KMID": "close - open",
        "KUP": "high - Greater(open, close)",
        "KLOW": "Less(open, close) - low",
        "KSFT": "2 * close - high - low",
    }
    formulas = {"KMID": "", "KLEN": "(high - low) / open"}
    for name, part in candle.items():
        formulas |= {name: f"({part}) / open", f"{name}2": f"({part}) / (high - low + 1e-12)"}
    formulas |= {f"{price.upper()}0": f"{price} / close" for price in ("open", "high", "low", "vwap")}

    ups, downs = "Mean(close > Ref(close, 1), {n})", "Mean(close < Ref(close, 1), {n})"
    traded_move = "Abs(close / Ref(close, 1) - 1) * volume"
    statistics = {
        "ROC": "Ref(close, {n}) / close",
        "MA": "Mean(close, {n}) / close",
        "STD": "Std(close, {n}) / close",
        "BETA": "Slope(close, {n}) / close",
        "RSQR": "Rsquare(close, {n})",
        "RESI": "Resi(close, {n}) / close",
        "MAX": "Max(high, {n}) / close",
        "MIN": "Min(low, {n}) / close",
        "QTLU": "Quantile(close, {n}, 0.8) / close",
        "QTLD": "Quantile(close, {n}, 0.2) / close",
        "RANK": "Rank(close, {n})",
        "RSV": "(close - Min(low, {n})) / (Max(high, {n}) - Min(low, {n}) + 1e-12)",
        "IMAX": "IdxMax(high, {n}) / {n}",
        "IMIN": "IdxMin(low, {n}) / {n}",
        "IMXD": "(IdxMax(high, {n}) - IdxMin(low, {n})) / {n}",
        "CORR": "Corr(close, Log(volume + 1), {n})",
        "CORD": "Corr(close / Ref(close, 1), Log(volume / Ref(volume, 1) + 1), {n})",
        "CNTP": ups,
        "CNTN": downs,
        "CNTD": f"{ups} - {downs}",
        **_rises_and_falls("SUM", "close"),
        "VMA": "Mean(volume, {n}) / (volume + 1e-12)",
        "VSTD": "Std(volume, {n}) / (volume + 1e-12)",
        "WVMA": f"Std({traded_move}, {{n}}) / (Mean({traded_move}, {{n}}) + 1e-12)",
        **_rises_and_falls("VSUM", "volume"),
    }
    return formulas | {f"{name}{n}": text.format(n=n) for name, text in statistics.items() for n in WINDOWS}


def _rises_and_falls(name: str, field: str) -> dict[str, str]:
    """Their shares of all the field's movement, and the difference."""
    change = f"Delta({field}, 1)"
    rises, falls = (f"Sum(Greater({sign}{change}, 0), {{n}})" for sign in ("", "-"))
    parts = {"P": rises, "N": falls, "D": f"({rises} - {falls})"}
    return {name + end: f"{part} / (Sum(Abs({change}), {{n}}) + 1e-12)" for end, part in parts.items()}


def basic() -> dict[str, str]:
    """Needs only closes, and reads no price level."""
    return {
        **{f"return_{n}": f"Log(close / Ref(close, {n}))" for n in (1, 5, 20, 60)},
        "momentum": "Log(Ref(close, 21) / Ref(close, 252))",
        **{f"volatility_{n}": f"Std(returns, {n})" for n in (20, 60)},
        "above_mean_20": "close / Mean(close, 20) - 1",
        "below_high_252": "close / Max(close, 252) - 1",
        "best_day_20": "Max(returns, 20)",
        "skew_60": "Skew(returns, 60)",
        "up_days_20": "Mean(returns > 0, 20)",
    }


NAMED_SETS = {"alpha158": alpha158, "basic": basic}
