import clarabel
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse

import nextbar
from nextbar import UserError
from nextbar.feeds.sources.simulated import simulate
from nextbar.strategies.risk.model import RiskModel
from nextbar.strategies.rules import problem as problems
from nextbar.strategies.rules import program
from nextbar.strategies.rules.problem import Problem

BARS = simulate(12, 330, late=0.2, gaps=0.01)
CLEAN = simulate(12, 330)
GROUPS = {symbol: "abc"[at % 3] for at, symbol in enumerate(BARS.symbols[:-2])}


def by_clarabel(p):
    """The problem as its docstring states it, over [w, |z|, |w|, |z|**1.5, loan], with power cones."""
    n, eye = len(p.held), np.eye(len(p.held))
    w, z, size, power, loan = np.split(np.eye(4 * n + 1), [n, 2 * n, 3 * n, 4 * n])
    covariance = p.loadings @ p.loadings.T + eye * p.specific
    cost = -p.expected @ w + p.cost * z.sum(0) + p.borrow * (size - w).sum(0) / 2
    cost += p.impact @ power + p.financing * loan[0]
    below = [
        (w, p.high), (-w, -p.low), (w - z, p.held), (-w - z, -p.held), (w - size, 0 * p.held),
        (-w - size, 0 * p.held), (size.sum(0), p.leverage), (z.sum(0), p.turnover or 100),
        (w.sum(0) - loan[0], 1), (-loan, 0), (loan, 100), (power, 100 + 0 * p.held),
    ]  # fmt: skip
    cones = [(np.array([-power[at], 0 * loan[0], -z[at]]), [0, 1, 0]) for at in range(n)]
    rows, limits = zip((p.neutral.T @ w, p.exposures), *below, *cones)
    kinds = [clarabel.ZeroConeT(len(p.exposures)), clarabel.NonnegativeConeT(7 * n + 5)]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = (
        False,
        1e-11,
        1e-11,
        1e-11,
    )
    solver = clarabel.DefaultSolver(
        sparse.csc_matrix(np.triu(2e3 * p.aversion * w.T @ covariance @ w)), 1e3 * cost,
        sparse.csc_matrix(np.vstack(rows)), np.hstack(limits), [*kinds, *[clarabel.PowerConeT(2 / 3)] * n],
        settings,
    )  # fmt: skip
    return np.array(solver.solve().x[:n])


def random_problem(seed, n=None, impact=0.0):
    rng = np.random.default_rng(seed)
    n = n or int(rng.integers(4, 40))
    cap, leverage = rng.uniform(1, 6) / n, rng.choice([1.0, 2.5])
    exposures = [np.ones((n, 1)), np.c_[np.eye(3)[np.arange(n) % 3], rng.normal(1, 0.3, n)], np.empty((n, 0))]
    neutral, long_only = exposures[seed % 3], seed % 6 == 2
    held = rng.normal(0, 0.3 / n, n) * (rng.random(n) < 0.7)
    return Problem(
        rng.normal(5e-4 * (seed % 3 == 2), 1e-3, n), rng.normal(0.002, 0.004, (n, seed % 5)),
        rng.uniform(0.01, 0.03, n) ** 2, 10 ** rng.uniform(0, 2), held, np.full(n, 0 if long_only else -cap),
        np.full(n, cap), neutral, np.zeros(neutral.shape[1]), leverage, 0.4 if seed % 4 == 1 else None,
        rng.choice([0, 3e-4, 1e-3]), impact * rng.uniform(0, 1, n), 5e-5, 1e-4 * (leverage > 1),
    )  # fmt: skip


@pytest.mark.parametrize("seed", range(48))
def test_weights_agree_with_another_solver(seed):
    problem = random_problem(seed)
    assert problem.solve() == approx(by_clarabel(problem), abs=2e-6)


@pytest.mark.parametrize("seed", range(12))
def test_so_they_do_with_impact(seed):
    problem = random_problem(seed, impact=0.005)
    assert problem.solve() == approx(by_clarabel(problem), abs=0.03 * problem.high[0])


@pytest.mark.parametrize("seed", range(12))
def test_a_poor_estimate_of_the_prices_costs_only_time(seed, monkeypatch):
    problem = random_problem(seed, n=20 + 80 * (seed % 2))  # the dense solver, and the sparse
    expected = problem.solve()
    monkeypatch.setattr(program, "_estimate_prices", lambda *given: (np.ones(len(given[2])), False))
    assert problem.solve() == approx(expected, abs=2e-6)


def run(bars=CLEAN, signal="reversal", **settings):
    return nextbar.backtest(signal, bars, rule="optimal", start=bars.date_text(260), **settings)


def books(result):
    """The target and the weight of each symbol on each bar."""
    table = result.positions.astype({"symbol": str}).pivot(index="date", columns="symbol")
    shape = {"index": result.equity.index, "columns": list(result.record.market.symbols)}
    return (table[name].reindex(**shape).fillna(0).to_numpy() for name in ("target_weight", "weight"))


def test_a_run_solves_the_stated_problem():
    forecasts = CLEAN.frame() * 0 + np.random.default_rng(1).normal(size=CLEAN.close.shape)
    result = run(signal=None, forecasts=forecasts, rebalance=4, max_leverage=1.5, set={"ic": 0.02})
    (targets, held), model = books(result), RiskModel(CLEAN, 260)
    for row in (0, 4, 48):
        risk, ranks = model.at(260 + row), forecasts.iloc[260 + row].rank().to_numpy()
        expected = 0.02 * 4**0.5 * risk.volatility * (ranks - ranks.mean()) / ranks.std()
        cap, rate = np.full(12, 1.5 * 4 / 12), 0.005 * 4 / 252
        problem = Problem(
            expected, risk.loadings, risk.specific, 5 * 4, held[row], -cap, cap, np.empty((12, 0)),
            np.empty(0), 1.5, None, 3e-4, 0 * cap, rate, rate,
        )  # fmt: skip
        assert targets[row] == approx(by_clarabel(problem), abs=1e-4)


@pytest.mark.parametrize("target_vol", [None, 0.04, 1.5])
def test_every_limit_holds_at_once(target_vol):
    limits = {"neutral": "[beta,group]", "max_weight": 0.2}
    result = run(groups=GROUPS, set=limits, max_leverage=1.2, target_vol=target_vol)
    (targets, _), model = books(result), RiskModel(CLEAN, 260)
    risks = [model.at(bar) for bar in range(260, 330)]
    groups = pd.get_dummies([GROUPS.get(symbol, "") for symbol in CLEAN.symbols]).to_numpy()
    assert targets @ groups == approx(0, abs=1e-7)
    assert [row @ risk.covariance().sum(axis=1) for row, risk in zip(targets, risks)] == approx(
        [0] * 70, abs=1e-9
    )
    assert np.abs(targets).max() <= 0.2 + 1e-7 and 0.3 < np.abs(targets).sum(axis=1).max() <= 1.2 + 1e-7
    if target_vol == 0.04:
        vols = [252**0.5 * risk.volatility_of(row) for row, risk in zip(targets, risks)]
        assert vols == approx([0.04] * 70, rel=2e-3)
    assert result.summary["rule_counts"] == {"solves": 70, "failed_solves": 0}


def test_long_only_and_a_turnover_limit():
    targets, held = books(run(set={"long_only": True, "max_turnover": 0.1}))
    assert targets.min() == 0 and targets.sum(axis=1).max() > 0.5
    assert np.abs(targets - held).sum(axis=1).max() == approx(0.1, abs=1e-7)


def test_a_turnover_limit_that_stands_in_the_way_of_neutrality_does_not_freeze_the_book():
    result = run(set={"neutral": "dollar", "max_turnover": 0.01}, stop_loss=0.03)
    counts = result.summary["rule_counts"]
    assert counts["eased_limits"] > 0 == counts["failed_solves"]
    assert np.abs(next(books(result)).sum(axis=1)[-20:]).min() < 1e-7


def test_the_scale_of_scores_does_not_matter():
    scores = CLEAN.frame("returns")
    first, second = (run(signal=None, forecasts=each).equity for each in (scores, 1e6 * np.exp(scores)))
    assert first.tolist() == second.tolist() and first.std() > 0


def test_higher_costs_and_impact_make_it_trade_less():
    free, costly, big = (
        run(**each).summary for each in ({}, {"slippage_bps": 10}, {"impact": 1, "cash": 1e8})
    )
    assert free["turnover"] > 2 * max(costly["turnover"], big["turnover"]) > 0


@pytest.mark.parametrize(("smallest", "share"), [(None, 1e-5), (0.02, 0.02)])
def test_there_are_no_dust_orders(smallest, share):
    result = run(BARS, min_trade=smallest, set={"neutral": "dollar", "risk_aversion": 50}, verify=True)
    trades = result.trades.query("status == 'filled'")
    closing = trades.groupby("symbol")["shares"].cumsum().abs() < 1e-6
    assert trades["value"][~closing].abs().min() > 0.95 * share * result.equity.min()
    assert len(trades) > 50


def test_a_failed_solve_keeps_the_holdings_and_is_counted(monkeypatch):
    calls = iter(range(1000))
    monkeypatch.setattr(problems, "solve", lambda given: program.solve(given) if next(calls) < 1 else None)
    result = run()
    assert result.trades["date"].nunique() == 1
    assert result.summary["rule_counts"]["failed_solves"] == 69
    assert "The optimiser failed on 69 rebalances" in " ".join(result.summary["verdict"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"set": {"long_only": True, "neutral": "dollar"}}, "long_only and neutral=dollar"),
        ({"set": {"neutral": "group"}}, "--groups"),
        ({"set": {"neutral": "sector"}}, "dollar or beta or group"),
        (
            {"set": {"neutral": "group"}, "groups": {name: name for name in CLEAN.symbols}},
            "alone in its group",
        ),
        ({"set": {"neutral": "[dollar,beta]"}, "symbols": "S00,S01"}, "neutral=beta,dollar leaves no book"),
        ({"set": {"max_weight": 0}}, "max_weight must be above 0"),
        ({"sizing": "inverse-vol"}, "would undo its limits"),
    ],
)
def test_impossible_limits_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        run(**settings)


def test_a_study_varies_its_limits_and_agrees_with_single_runs():
    limits = {"neutral": "none,[dollar,beta]"}
    shared = {"start": BARS.date_text(260), "stop_loss": 0.04, "impact": 1, "jobs": 1}
    results = nextbar.study("reversal", BARS, rule="optimal", set=limits, **shared).results.sort_index()
    for (_, row), neutral in zip(results.iterrows(), ["none", "[dollar,beta]"], strict=True):
        alone = nextbar.backtest("reversal", BARS, rule="optimal", set={"neutral": neutral}, **shared).summary
        assert (row["final_equity"], row["luck_p_value"]) == approx(
            (alone["final_equity"], alone["luck_p_value"])
        )
