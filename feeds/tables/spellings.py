"""One day, or one time of day, as people spell it."""

import re
import unicodedata
from datetime import date
from functools import lru_cache

import numpy as np

NOT_A_TIME = np.iinfo(np.int64).min  # NaT
ORDERS = ("%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d")  # the ways to read 01/02/03
MICROSECONDS_A_DAY = 86_400_000_000
_MONTHS = (
    "jan ene gen",
    "feb fev",
    "mar mrz mrt maa",
    "apr avr abr",
    "may mai maj mag mei",
    "jun juin giu",
    "jul juil lug",
    "aug aou ago",
    "sep set",
    "oct okt out ott",
    "nov",
    "dec dez dic des",
)
_MONTH_NUMBERS = {name: number for number, names in enumerate(_MONTHS, 1) for name in names.split()}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?<=\d)(st|nd|rd|th)\b")
_CLOCK = re.compile(
    r"(\d\d?):?(\d\d)(?::?(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?"
    r"(?:(z|utc|gmt)|(?:utc|gmt)?([-+])(\d\d?):?(\d\d)?|[a-z]{1,3}t|[a-z]+/[a-z_]+)?"
)


@lru_cache(maxsize=1 << 16)
def read_day(text: str) -> tuple[int, ...]:
    """Microseconds since 1970 under each of `ORDERS`. They agree where the spelling leaves no doubt."""
    text = "".join(c for c in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(c))
    text = _WEEKDAY.sub("", re.sub("[年月日]", "-", text))
    parts = re.findall(r"\d+|[^\W\d]+", text)
    if len(parts) == 1 and parts[0].isdigit() and len(parts[0]) in (6, 8):
        parts = [part for part in (parts[0][:4], parts[0][4:6], parts[0][6:]) if part]
    if quarter := re.fullmatch(r"(\d{4})[- ]?q([1-4])", text):
        parts = [quarter[1], str(3 * int(quarter[2]) - 2)]
    words = [part for part in parts if not part.isdigit()]
    digits = [part for part in parts if part.isdigit()]
    if len(words) == 1 and len(digits) in (1, 2):
        month = _MONTH_NUMBERS.get(words[0][:4], _MONTH_NUMBERS.get(words[0][:3], 0))
        year, *day = digits if len(digits[0]) == 4 else digits[::-1]
        return (_day(year, month, *day) if day or len(year) == 4 else NOT_A_TIME,) * 3
    if words or len(digits) not in (2, 3):
        return (NOT_A_TIME,) * 3
    if len(digits[0]) == 4:
        return (_day(*digits),) * 3
    if len(digits) == 2:
        return (_day(digits[1], digits[0]) if len(digits[1]) == 4 else NOT_A_TIME,) * 3
    first, second, third = digits
    return _day(third, second, first), _day(third, first, second), _day(first, second, third)


def _day(year: str, month: str | int, day: str | int = 1) -> int:
    if len(year) not in (2, 4):
        return NOT_A_TIME
    number = int(year)
    if len(year) == 2:
        number += 2000 if 2000 + number <= date.today().year + 1 else 1900
    try:
        days = (date(number, int(month), int(day)) - date(1970, 1, 1)).days
    except ValueError, OverflowError:
        return NOT_A_TIME
    return days * MICROSECONDS_A_DAY if number >= 1600 else NOT_A_TIME


@lru_cache(maxsize=1 << 16)
def read_clock(text: str) -> tuple[int, int]:
    """Microseconds since midnight, and those by which the zone is ahead of UTC if the text gives one."""
    if not text:
        return 0, NOT_A_TIME
    found = _CLOCK.fullmatch(text.lower())
    if found is None:
        return NOT_A_TIME, NOT_A_TIME
    hours, minutes, seconds, half, utc, sign, zone_hours, zone_minutes = found.groups()
    hour = int(hours) % 12 + 12 * (half == "pm") if half else int(hours)
    if hour > 24 or int(minutes) > 59:
        return NOT_A_TIME, NOT_A_TIME
    clock = round((3600 * hour + 60 * int(minutes) + float((seconds or "0").replace(",", "."))) * 1e6)
    if sign:
        return clock, int(f"{sign}1") * (60 * int(zone_hours) + int(zone_minutes or 0)) * 60_000_000
    return clock, 0 if utc else NOT_A_TIME
