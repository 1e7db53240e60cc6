"""What a run held and traded, and what each symbol earned. The CSV files have every row."""

import numpy as np

from ...analyzers.run_record import RunRecord
from ...core.formats import counted, number, percent, significant, whole
from ...strategies.accounting import STATUSES
from .. import charts
from ..page import Chart, PageItem, Table, Text

CHARTED_SYMBOLS = 20
LISTED_SYMBOLS = 1000
LISTED_ROWS = 100
LABEL_LENGTH = 18


def holdings_blocks(record: RunRecord) -> list[PageItem]:
    ledger = record.ledger
    if not ledger.history.size or not len(ledger.fills["row"]):
        return [Text("Nothing was held or traded.")]
    profits = ledger.profits().sum(axis=0)
    order = np.argsort(-profits, kind="stable")
    order = order[np.count_nonzero(ledger.history, axis=0)[order] > 0]
    charted = (
        [_weights(record), _contributions(record, profits, order), _exposure(record)] if len(order) else []
    )
    return [*charted, _symbols(record, profits, order), _last_holdings(record), _last_orders(record)]


def _weights(record: RunRecord) -> Chart:
    ledger, market = record.ledger, record.market
    weights = ledger.history * market.marks
    weights /= np.where(ledger.equity > 0, ledger.equity, np.inf)[:, None]
    starts, width = _stretches(len(weights), 60)
    means = np.add.reduceat(weights, starts) / np.diff(starts, append=len(weights))[:, None]
    shown = np.sort(np.argsort(-np.abs(means).sum(axis=0), kind="stable")[:CHARTED_SYMBOLS])
    cells = charts.heatmap([], _labels(record, shown), means[:, shown].T, ".1%")
    cells |= {"x": market.dates[starts].astype(str).tolist(), "texttemplate": "", "xgap": 0}
    figure = charts.figure([cells], height=_height(len(shown)))
    figure["layout"]["xaxis"]["type"] = "date"
    note = "Green is long and red is short" + (f", as means over {width:,} bars." if width > 1 else ".")
    note += f" The {len(shown)} most held symbols." if len(shown) < len(market.symbols) else ""
    return Chart("Weight of each symbol", figure, note, half=True)


def _exposure(record: RunRecord) -> Chart:
    gross, net = (record.ledger.share_of_equity(column) for column in ("gross", "net"))
    starts, width = _stretches(len(gross), 250)
    traces = [
        charts.line(
            name,
            record.market.dates[starts],
            np.add.reduceat(side, starts) / np.diff(starts, append=len(side)),
            colour,
            filled=True,
        )
        for name, side, colour in (
            ("Long", (gross + net) / 2, charts.BLUE),
            ("Short", (net - gross) / 2, charts.RED),
        )
        if name == "Long" or np.abs(side).max() > 1e-9
    ]
    note = f"Means over {counted(width, 'bar')}." if width > 1 else ""
    figure = charts.figure(traces, y_format=".0%", height=170)
    return Chart("Holdings as a share of equity", figure, note)


def _contributions(record: RunRecord, profits: np.ndarray, order: np.ndarray) -> Chart:
    shown = _ends(order, CHARTED_SYMBOLS)
    bars = charts.bars("Profit", _labels(record, shown), profits[shown], across=True)
    figure = charts.figure([bars], x_format=".3~s", height=_height(len(shown)))
    return Chart(
        "Profit by symbol", figure, "After commission and slippage." + _cut_note(order, shown), half=True
    )


def _symbols(record: RunRecord, profits: np.ndarray, order: np.ndarray) -> Table:
    ledger, symbols = record.ledger, record.market.symbols
    fills, shown = ledger.fills, _ends(order, LISTED_SYMBOLS)
    orders = np.bincount(fills["column"], minlength=len(symbols))
    costs = np.bincount(fills["column"], fills["commission"] + fills["slippage"], len(symbols))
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
            number(fills["commission"][i] + fills["slippage"][i]),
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


def _stretches(rows: int, about: int) -> tuple[np.ndarray, int]:
    """The first rows of equal stretches after the first decision, and their length."""
    width = max(rows // about, 1)
    return np.arange(1, rows, width), width


def _height(symbols: int) -> int:
    return 80 + 16 * symbols
