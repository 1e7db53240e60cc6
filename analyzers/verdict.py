"""A run's conclusion in plain words: skill before costs, profit after them, and what flatters it."""

from typing import Literal, NamedTuple

from ..core.formats import counted, percent
from ..feeds.dataset import MANY_STALE
from ..signals.walk.levels import LEVELS_ADVICE, READS_LEVELS
from .forecasts.leaks import Leak
from .named_statistics import NamedStatistics
from .returns.attribution import Attribution
from .returns.capacity import BIG_ORDER, Capacity, money
from .returns.performance import Figures
from .returns.track import Track
from .run_record import RunRecord
from .significance import SIGNIFICANT

STRONG = 0.01
MUCH_UNTRADED = 0.05  # of the value ordered
MANY_BIG = 0.05  # of the value traded
MANY_TIES = 0.2  # of the book

type Skill = Literal["strong", "some", "none", "untested", "implausible"]
HEADLINES = {
    "strong": "Strong evidence of skill",
    "some": "Some evidence of skill",
    "none": "No evidence of skill",
    "untested": "Skill could not be tested",
}


class Verdict(NamedTuple):
    """`pays` is true when, after costs, the run made money and beat its benchmark."""

    headline: str
    sentences: list[str]
    skill: Skill
    pays: bool


def conclude(
    record: RunRecord,
    found: NamedStatistics,
    scenarios: dict[str, Figures],
    attribution: Attribution | None,
    leak: Leak | None,
    capacity: Capacity | None,
    track: Track,
) -> Verdict:
    p_value, total = found["luck_p_value"], record.metrics["strategy"]["total_return"] or 0.0
    skill = "implausible" if leak else _grade(p_value)
    ahead = total > (found["matched_benchmark_return"] or 0.0) + 1e-9
    style = _only_style(attribution) if skill in ("strong", "some") else None
    if leak:
        headline, first = "Too good to be true: check for look-ahead", _warning(record, leak)
    elif record.scored_only:
        headline = "Scored, but not traded"
        first = "The signal reads the next open, which is part of the return that it is scored on."
    else:
        seen, until = record.forecasts.seen, record.forecasts.trained_until
        after = f" after {until}" if seen and p_value is not None else ""
        evidence = HEADLINES[skill] + after + (", but only in a known style" if style else "")
        headline = f"{evidence}; {_result(record, found, total, ahead)}"
        first = _skill_sentence(found)
        if after:
            first += (
                f" That tests the {len(record.market) - seen:,} bars after {until}, when the model's "
                "training data ends."
            )
        if seen:
            first += " The other figures take in dates that it may have read, which would flatter them."
    sentences = [first, _profit_sentence(record, found, total, ahead)]
    sentences += _unfilled(record.metrics["strategy"])
    sentences += filter(None, [style, _only_at_close(found, scenarios, skill), _ties(found)])
    if flattery := _flattery(record, total, scenarios, track):
        listed = ", by ".join(flattery[:-1]) + " and by " * (len(flattery) > 1) + flattery[-1]
        sentences.append(f"The result may be flattered by {listed}.")
    sentences += filter(None, [_too_big(record, capacity, ahead), _failed_solves(record.rule_counts)])
    return Verdict(headline, sentences, skill, ahead and total > 0)


def _grade(p_value: float | None) -> Skill:
    if p_value is None:
        return "untested"
    return "strong" if p_value <= STRONG else "some" if p_value <= SIGNIFICANT else "none"


def _result(record: RunRecord, found: NamedStatistics, total: float, ahead: bool) -> str:
    if record.ledger.ruined_on is not None:
        return "the account was ruined"
    if not record.metrics["strategy"]["trades"]:
        return "nothing was traded"
    if total <= 0:
        return "a loss after costs" if total else "no profit after costs"
    benchmark = "the benchmark" if _like_the_market(found) else "the benchmark at equal market risk"
    return f"a profit after costs, {'ahead of' if ahead else 'but not ahead of'} {benchmark}"


def _like_the_market(found: NamedStatistics) -> bool:
    return abs((found["market_exposure"] or 0.0) - 1) <= 0.005


def _warning(record: RunRecord, leak: Leak) -> str:
    if leak.startswith(READS_LEVELS):
        return f"No verdict on skill: {leak}. {LEVELS_ADVICE}"
    cause = (
        "each forecast is dated by the bar at whose close it was made, and uses nothing after that"
        if record.settings.get("forecasts")
        else "the signal, the rule and their inputs use nothing after the current bar (see `nextbar check`)"
    )
    return (
        f"No verdict on skill: {leak}, which is implausible for traded prices; "
        f"make sure that {cause}, and that the prices are not stale or smoothed."
    )


def _skill_sentence(found: NamedStatistics) -> str:
    p_value = found["luck_p_value"]
    if p_value is None:
        return f"There is no luck test, because {found.reasons['luck_p_value']}."
    share = "under 0.1%" if p_value < 0.001 else f"{p_value:.1%}" if p_value < 0.1 else f"{p_value:.0%}"
    draws = f"{share} of no-skill draws did as well ({_exact(p_value)})"
    if p_value > SIGNIFICANT:
        return f"Before costs, the result cannot be told from luck: {draws}."
    return (
        f"Before costs, luck is an unlikely explanation, unless this is the best of several tries: {draws}."
    )


def _profit_sentence(record: RunRecord, found: NamedStatistics, total: float, ahead: bool) -> str:
    strategy = record.metrics["strategy"]
    if record.scored_only:
        return "Nobody can read an open and also trade at it, so nothing was traded; --fill same-open would."
    if record.ledger.ruined_on is not None:
        return f"After costs, the account lost everything on {record.market.bars.date_text(-1)}."
    if not strategy["trades"]:
        return "Nothing was traded, so there is no profit to judge."
    benchmark = "equal weights" if len(record.market.symbols) > 1 else "holding the symbol"
    if not _like_the_market(found):
        full = percent(record.metrics["equal_weights"]["total_return"] or 0.0)
        benchmark += (
            f" at its market exposure of {found['market_exposure'] or 0.0:z.0%} ({full} fully invested)"
        )
    sentence = (
        f"After costs it {'made' if total >= 0 else 'lost'} {percent(abs(total))}, against "
        f"{percent(found['matched_benchmark_return'] or 0.0)} for {benchmark}"
    )
    cost, break_even = record.terms.trade_bps, found["break_even_bps"]
    if break_even is None:
        return f"{sentence}."
    lead = "its lead" if ahead else "its lead before costs"
    more = ", both on top of impact" * bool(record.terms.impact)
    return f"{sentence}; {lead} is gone at {break_even:,.1f} bp a trade, and this run paid {cost:g} bp{more}."


def _only_style(attribution: Attribution | None) -> str | None:
    if attribution is None or attribution.explained < 0.5:
        return None
    left, earned = attribution.statistics["luck_p_value"], attribution.contributions
    if left is not None and left <= SIGNIFICANT:
        return None
    # The luck test has taken the market out already.
    name = max(earned, key=lambda name: (not name.lower().startswith(("market", "mkt")), earned[name]))
    return (
        f"The edge is only a known style, mostly {name} (loading {attribution.loadings[name]:.2f}): the "
        f"alpha that is left, {percent(attribution.statistics['alpha'])} a year, cannot be told from luck"
        + ("." if left is None else f" ({_exact(left)}).")
    )


def _only_at_close(found: NamedStatistics, scenarios: dict[str, Figures], skill: Skill) -> str | None:
    at_close = found["same_close_luck_p_value"]
    if skill != "none" or at_close is None or at_close > SIGNIFICANT:
        return None
    return (
        "An edge exists only at the same close that the signal read, where nobody can trade and bid-ask "
        f"bounce passes for skill: filled there, it has {_exact(at_close)} and returns "
        f"{percent(scenarios['same_close']['total_return'])}."
    )


def _ties(found: NamedStatistics) -> str | None:
    if (share := found["tied_share"] or 0.0) < MANY_TIES:
        return None
    return f"Ties decided {share:.0%} of the book: equal forecasts are taken in the order of the alphabet."


def _exact(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def _unfilled(strategy: Figures) -> list[str]:
    partial, share = int(strategy["partial_fills"] or 0), strategy["untraded_share"] or 0.0
    if not partial and share < MUCH_UNTRADED:
        return []
    orders = f"{counted(partial, 'partial fill')} and " * bool(partial)
    orders += counted(int(strategy["skipped_orders"] or 0), "skipped order")
    return [
        f"The account fell short of the rule: {orders} left {percent(share)} of the value ordered untraded."
    ]


def _too_big(record: RunRecord, capacity: Capacity | None, ahead: bool) -> str | None:
    if capacity is None:
        return None
    cash, gone, charged = capacity.cash, capacity.edge_gone_at, bool(record.terms.impact)
    if capacity.big_share >= MANY_BIG:
        found = (
            f"An account of {money(cash)} is too big for the volume: {capacity.big_share:.0%} of the value "
            f"traded was in orders above {BIG_ORDER:.0%} of a bar's mean volume"
        )
    elif ahead and not charged and gone is not None and gone < cash:
        found = f"An account of {money(cash)} would move prices by more than its lead"
    else:
        return None
    limit = "" if gone is None else f", and its lead is gone at an account of {money(gone)}"
    if charged:
        return f"{found}, where the impact charged is a rough guess{limit}."
    kept = percent(capacity.growth_at(cash) - 1)
    return (
        f"{found}. No impact was charged; with --impact {capacity.impact:g} it returns about {kept}{limit}."
    )


def _failed_solves(counts: dict[str, int]) -> str | None:
    if not (failed := counts.get("failed_solves")):
        return None
    return f"The optimiser failed on {counted(failed, 'rebalance')}, where the holdings stayed as they were."


def _flattery(record: RunRecord, total: float, scenarios: dict[str, Figures], track: Track) -> list[str]:
    if not record.metrics["strategy"]["trades"]:
        return []
    dataset, fill, terms = record.dataset, record.market.fill, record.terms
    late, free = (scenarios[name]["total_return"] for name in ("one_bar_late", "before_costs"))
    at_close = float((1 + track.before_costs).prod()) - 1
    stops = f"before costs it returns {percent(free)}, and {percent(at_close)} at those bars' closes"
    gains = len(terms.stops) > 0 and free is not None and 1 + free > 1.01 * (1 + at_close)
    later = f" (traded one bar late it returns {percent(late)})" if late is not None and late < total else ""
    stale = dataset.stale_opens or 0.0
    earned = record.flagged["earned"].sum()
    causes = {
        f"optimistic fills at the signal's own close{later}": fill == "close",
        "optimistic fills at an open that the signal has already read": fill == "same-open",
        f"stale opens ({stale:.0%} equal the previous close)": fill.endswith("open") and stale >= MANY_STALE,
        "a universe of survivors": dataset.survivors,
        "trading at no cost": terms.trade_bps == terms.impact == 0,
        f"stops that fill exactly at their level ({stops})": gains,
        f"{earned:,.0f} earned on bars that look like unadjusted splits": earned > 0,
    }
    return [cause for cause, applies in causes.items() if applies]
