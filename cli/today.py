"""`nextbar today`: the decision after the last bar."""

import argparse

from ..backtests.settings import FLAGS
from ..core.console import note, output_held_back, printable
from ..core.formats import counted
from .options import add_settings, given
lazy from ..backtests.decision import today
lazy from ..backtests.folder import json_text
lazy from ..feeds.calendar import stamp_text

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
    parser.add_argument(
        "--allow-missing", action="store_true", help="go on though the last bar lacks many symbols"
    )
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")
    add_settings(parser, only=FLAGS.keys() - {"out", "verify", "factors"})


def run(arguments: argparse.Namespace) -> int:
    with output_held_back():
        decision = today(
            config=arguments.config,
            holdings=arguments.holdings,
            allow_missing=arguments.allow_missing,
            **given(arguments),
        )
    table = decision.table.sort_values("forecast", ascending=False, kind="stable")
    date = stamp_text(decision.date)
    if arguments.json:
        rows = table.astype(object).where(table.notna(), None).reset_index().to_dict("records")
        facts = {"date": date, "age_days": decision.age_days, "equity": decision.equity}
        print(json_text(facts | {"symbols": rows, "notes": decision.notes}), end="")
        return 0
    age = f"{counted(decision.age_days, 'day')} old"
    print(printable(f"{decision.title}: the decision at the close of {date}. The data is {age}.\n"))
    formatters = {name: FORMATS[name].format for name in table}
    print(
        table.rename(index=printable).reset_index().to_string(index=False, formatters=formatters, na_rep="-")
    )
    if decision.equity is not None:
        print(f"\nOrders are for an account of {decision.equity:,.2f}, after costs, at unadjusted prices.")
    for sentence in decision.notes:
        note(sentence)
    return 0
