"""A study's results by year, by volatility regime and by seed."""

import numpy as np
import pandas as pd

from ...analyzers.returns.performance import defined
from ...analyzers.selection.chunks import chunks
from ...analyzers.selection.deflation import sharpe_ratios
from .comparison import Comparison, Records

REGIMES = ("calm", "normal", "turbulent")
REGIME_BARS = 21


def by_year(comparison: Comparison) -> Records:
    """Each year's return: of the best variant, the median one, and the benchmark."""
    sweep = comparison.sweep
    years, starts = np.unique(sweep.dates.year[1:], return_index=True)
    if not len(years):
        return []

    def compounded(returns: np.ndarray) -> np.ndarray:
        return np.multiply.reduceat(1 + returns, starts, axis=-1) - 1

    parts = chunks(sweep.returns, comparison.distinct)
    everyone = np.concatenate([compounded(sweep.returns[rows]) for rows in parts])
    market = pd.Series(comparison.benchmark_returns)
    columns = {
        "best": compounded(sweep.returns[comparison.best]),
        "median": np.median(everyone, axis=0),
        "benchmark": (1 + market).groupby(sweep.dates.year[1:]).prod(min_count=1).to_numpy() - 1,
    }
    return [
        {"year": int(year)} | defined(dict(zip(columns, row))) for year, *row in zip(years, *columns.values())
    ]


def by_regime(comparison: Comparison) -> Records:
    """Sharpe ratios in each third of the bars, by the benchmark's volatility over the bars just before."""
    sweep, market = comparison.sweep, comparison.benchmark_returns
    volatility = pd.Series(market).rolling(REGIME_BARS).std().shift().dropna()
    if len(volatility) < len(REGIMES) * REGIME_BARS:
        return []
    scale, records = np.sqrt(comparison.bars_per_year), []
    thirds = np.array_split(volatility.sort_values(kind="stable").index.to_numpy(), len(REGIMES))
    for regime, bars in zip(REGIMES, thirds):
        years = comparison.years[bars]
        rate = comparison.rates[comparison.best] * years
        everyone = [
            sharpe_ratios(sweep.returns[np.ix_(rows, bars)] - comparison.rates[rows, None] * years)
            for rows in chunks(sweep.returns, comparison.distinct)
        ]
        figures = {
            "volatility": volatility[bars].mean(),
            "best": sharpe_ratios(sweep.returns[comparison.best, bars] - rate),
            "median": pd.Series(np.concatenate(everyone)).dropna().median(),
            "benchmark": sharpe_ratios(market[bars] - rate),
        }
        records.append({"regime": regime} | defined({name: float(x * scale) for name, x in figures.items()}))
    return records


def over_seeds(comparison: Comparison, settings: pd.DataFrame, most: int = 10) -> Records:
    """The range of Sharpe ratios over seeds, for the leading variants that the seed has an effect on."""
    if settings["seed"].nunique() < 2:
        return []
    others = settings.drop(columns="seed").astype(str)
    family = others.groupby(list(others), dropna=False, sort=False).ngroup().to_numpy()
    groups = (
        pd.Series(comparison.sweep.figure("sharpe"))
        .iloc[comparison.ranking]
        .groupby(family[comparison.ranking], sort=False)
    )
    spread = groups.agg(seeds="size", lowest="min", median="median", highest="max")
    spread["variant"] = groups.head(1).index
    spread = spread[spread["highest"] > spread["lowest"]].iloc[:most]
    return spread.to_dict("records")
