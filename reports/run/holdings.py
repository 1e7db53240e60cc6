"""What a run held and traded, and what each symbol earned. The CSV files have every row."""

import math

import numpy as np

from ...analyzers.run_record import RunRecord
from ...core.formats import number, percent, significant, whole
from ...strategies.accounting import STATUSES
from .. import charts
from ..page import Chart, Holdings, PageItem, Table, Text
from ..payload import packed_weights

CHARTED_SYMBOLS = 20
LISTED_SYMBOLS = 1000
LISTED_ROWS = 100
LABEL_LENGTH = 18
HOLDINGS_BYTES = 1_500_000  # of the page
MOST_WEIGHTS = 4_000_000


def holdings_blocks(record: RunRecord) -> list[PageItem]:
    ledger = record.ledger
    if not ledger.history.size or not len(ledger.fills["row"]):
        return [Text("Nothing was held or traded.")]
    profits = ledger.profits().sum(axis=0)
    order = np.argsort(-profits, kind="stable")
    order = order[np.count_nonzero(ledger.history, axis=0)[order] > 0]
    listed = [_symbols(record, profits, order), _last_holdings(record), _last_orders(record)]
    if not len(order):
        return [*listed]
    weights = ledger.history * record.market.marks
    weights /= np.where(ledger.equity > 0, ledger.equity, np.inf)[:, None]
    charted = [_weights(record, weights), _contributions(record, profits, order), _exposure(record)]
    return [*charted, _on_any_date(record, weights, np.sort(order)), *listed]


def _weights(record: RunRecord, weights: np.ndarray) -> Chart:
    market, width = record.market, max(len(weights) // 60, 1)
    starts = np.arange(1, len(weights), width)
    means = np.add.reduceat(weights, starts) / np.diff(starts, append=len(weights))[:, None]
    shown = np.sort(np.argsort(-np.abs(means).sum(axis=0), kind="stable")[:CHARTED_SYMBOLS])
    cells = charts.stretches_map(market.dates, starts, _labels(record, shown), means[:, shown].T, ".1%")
    note = "Green is long and red is short" + (f", as means over {width:,} bars." if width > 1 else ".")
    if len(shown) < len(market.symbols):
        note += f" The {len(shown)} most held of {len(market.symbols):,} symbols; pick a date below for all."
    return Chart("Weight of each symbol", charts.figure([cells], height=_height(len(shown))), note, half=True)


def _exposure(record: RunRecord) -> Chart:
    gross, net = (record.ledger.share_of_equity(column) for column in ("gross", "net"))
    sides = ("Long", (gross + net) / 2, charts.BLUE), ("Short", (net - gross) / 2, charts.RED)
    traces = [
        charts.line(name, record.market.dates, side, colour, width=1, filled=True)
        for name, side, colour in sides
        if name == "Long" or np.abs(side).max() > 1e-9
    ]
    return Chart("Holdings as a share of equity", charts.figure(traces, y_format=".0%", height=170))


def _on_any_date(record: RunRecord, weights: np.ndarray, held: np.ndarray) -> Holdings:
    """Every bar, unless that would make the page too large."""
    step = math.ceil(len(weights) * max(len(held), 200) / MOST_WEIGHTS)
    while True:
        rows = np.arange(len(weights))[::-step][::-1]
        packed = packed_weights(weights[rows][:, held])
        if len(packed) <= HOLDINGS_BYTES or len(rows) == 1:
            break
        step = math.ceil(step * len(packed) / HOLDINGS_BYTES)
    note = (
        "Shares of equity at that close, before the trades that it decides. A click on a chart picks a date."
    )
    note += f" This page has room for one bar in {step:,}; positions.csv has all." if step > 1 else ""
    symbols = [record.market.symbols[column] for column in held]
    return Holdings("Holdings on any date", record.market.dates.to_numpy()[rows], symbols, packed, note)


def _contributions(record: RunRecord, profits: np.ndarray, order: np.ndarray) -> Chart:
    shown = _ends(order, CHARTED_SYMBOLS)
    bars = charts.bars("Profit", _labels(record, shown), profits[shown], across=True)
    figure = charts.figure([bars], x_format=".3~s", height=_height(len(shown)))
    return Chart("Profit by symbol", figure, "After trading costs." + _cut_note(order, shown), half=True)


def _symbols(record: RunRecord, profits: np.ndarray, order: np.ndarray) -> Table:
    ledger, symbols = record.ledger, record.market.symbols
    fills, shown = ledger.fills, _ends(order, LISTED_SYMBOLS)
    orders = np.bincount(fills["column"], minlength=len(symbols))
    costs = np.bincount(
        fills["column"], fills["commission"] + fills["slippage"] + fills["impact"], len(symbols)
    )
    held = np.count_nonzero(ledger.history, axis=0)
    figures = np.column_stack([profits, costs, held, orders])
    rows = [[symbols[i], *map(whole, figures[i])] for i in shown]
    header = ["Symbol", "Profit", "Costs", "Bars held", "Orders"]
    return Table("Each symbol's contribution", header, rows, _cut_note(order, shown), folded=True)


def _last_holdings(record: RunRecord) -> Table:
    market, shares, equity = record.market, record.ledger.history[-1], record.ledger.equity[-1]
    values = shares * market.marks[-1]
    held = np.argsort(-np.abs(values), kind="stable")[: np.count_nonzero(values)]
    rows = [
        [
            market.symbols[i],
            percent(values[i] / equity if equity else None),
            whole(values[i]),
            number(shares[i]),
        ]
        for i in held[:LISTED_ROWS]
    ]
    note = f"The largest {len(rows)} of {len(held):,}; see positions.csv." if len(rows) < len(held) else ""
    title = f"Holdings on {market.bars.date_text(-1)}"
    return Table(title, ["Symbol", "Weight", "Value", "Shares"], rows, note if rows else "None.", folded=True)


def _last_orders(record: RunRecord) -> Table:
    market, fills = record.market, record.ledger.fills
    total = len(fills["row"])
    rows = [
        [
            market.bars.date_text(fills["row"][i]),
            market.symbols[fills["column"][i]],
            number(fills["shares"][i], signed=True),
            significant(fills["price"][i], 6),
            number(fills["commission"][i] + fills["slippage"][i] + fills["impact"][i]),
            STATUSES[fills["status"][i]],
        ]
        for i in range(total)[::-1][:LISTED_ROWS]
    ]
    header = ["Date", "Symbol", "Shares", "Price", "Costs", "Status"]
    note = f"The last {len(rows)} of {total:,}; see trades.csv." if len(rows) < total else ""
    return Table("Trades, latest first", header, rows, note, text_columns=(1,), folded=True)


def _ends(order: np.ndarray, limit: int) -> np.ndarray:
    return order if len(order) <= limit else np.r_[order[: limit // 2], order[-limit // 2 :]]


def _cut_note(order: np.ndarray, shown: np.ndarray) -> str:
    return f" The best and worst {len(shown) // 2} of {len(order):,}." if len(shown) < len(order) else ""


def _labels(record: RunRecord, columns: np.ndarray) -> list[str]:
    """Symbols for an axis, shortened if they stay distinct."""
    names = [record.market.symbols[column] for column in columns]
    short = [name if len(name) <= LABEL_LENGTH else f"{name[: LABEL_LENGTH - 1]}…" for name in names]
    return short if len(set(short)) == len(short) else names


def _height(symbols: int) -> int:
    return 80 + 16 * symbols
