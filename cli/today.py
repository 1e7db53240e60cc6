"""`nextbar today`: the decision after the last bar."""

import argparse
import sys
from pathlib import Path

from ..backtests.settings import FLAGS
from ..core.console import note, output_held_back, printable
from ..core.formats import counted
from .options import add_settings, given
from .output import add_json_flag
lazy from ..backtests.output.folder import json_text
lazy from ..feeds.calendar import stamp_text
lazy from ..feeds.last_bar import StaleData
lazy from ..journal.decision import Decision
lazy from ..journal.today import today

STALE = 3  # the exit status
FORMATS = {
    "forecast": "{:+.5f}",
    "target_weight": "{:.2%}",
    "price": "{:,.2f}",
    "stop_price": "{:,.2f}",
    "take_profit_price": "{:,.2f}",
    "shares": "{:,.2f}",
    "weight": "{:.2%}",
    "order_value": "{:+,.2f}",
    "order_shares": "{:+,.2f}",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="a run's config.toml, whose schedule is kept")
    parser.add_argument("--holdings", metavar="FILE", help="symbol,shares, and a row called cash")
    parser.add_argument("--journal", metavar="FOLDER", help="record the decision, and keep a paper account")
    parser.add_argument("--out", metavar="FOLDER", help="write orders.csv, targets.csv and summary.json")
    parser.add_argument(
        "--allow-missing", action="store_true", help="go on though the last bar lacks many symbols"
    )
    parser.add_argument("--max-age", metavar="DAYS", help="stop if the last bar is older")
    add_json_flag(parser)
    add_settings(parser, only=FLAGS.keys() - {"out", "verify", "factors"})
    parser.epilog = f"With --journal or --max-age, stale data gives exit status {STALE}."


def run(arguments: argparse.Namespace) -> int:
    own = ("config", "holdings", "journal", "allow_missing", "max_age")
    try:
        with output_held_back():
            decision = today(**{name: getattr(arguments, name) for name in own}, **given(arguments))
    except StaleData as error:
        if arguments.journal is None and arguments.max_age is None:
            raise
        note(f"Stale data: {error}")
        return STALE
    if arguments.json:
        print(json_text(decision.summary), end="")
    else:
        _show(decision)
        if arguments.out is not None:
            note(f"Orders: {Path(arguments.out, 'orders.csv')}")
    return STALE if decision.stale else 0


def _show(decision: Decision) -> None:
    table, date = decision.ranked, stamp_text(decision.date)
    age = f"{counted(decision.age_days, 'day')} old"
    print(printable(f"{decision.title}: the decision at the close of {date}. The data is {age}.\n"))
    formatters = {name: FORMATS[name].format for name in table}
    print(
        table.rename(index=printable).reset_index().to_string(index=False, formatters=formatters, na_rep="-")
    )
    if decision.equity is not None:
        print(f"\nOrders are for an account of {decision.equity:,.2f}, after costs, at unadjusted prices.")
    sys.stdout.flush()
    for sentence in decision.notes:
        note(sentence)
