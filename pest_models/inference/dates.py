"""A column of dates as people type them, read in the one order of day and month that fits them all."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Literal, get_args

from dateutil import parser

from pest_models.errors import PestflowError

DateOrder = Literal["dmy", "mdy", "ymd"]
ORDERS = get_args(DateOrder)

NUMERIC = re.compile(
    r"(\d{1,4})\s*[-/.:年 ]\s*(\d{1,2})\s*[-/.:月 ]\s*(\d{1,4})[.日]?(?:[T, ]+\d{1,2}[:.]\d\d.*)?"
)
# What a spreadsheet saves for a date in a cell formatted as a number: days since its epoch.
SERIAL, SERIAL_EPOCH = re.compile(r"([3-6]\d{4})(?:[.,]\d+)?"), date(1899, 12, 30)


def read_dates(cells: Mapping[str, str], order: DateOrder | None = None) -> dict[str, date]:
    """The day of each text in `cells`, whose keys say where it stands. Refuses a column with two readings."""
    places = {text: place for place, text in reversed(list(cells.items()))}
    readings = {text: _readings(text.strip()) for text in dict.fromkeys(cells.values())}
    orders: list[str] = [order] if order else list(ORDERS)
    narrowed_by = f"--date-order {order}"
    for text, days in readings.items():
        if not days:
            raise PestflowError(
                f"{places[text]}: '{text}' is not a day, month and year: write it as 2025-06-30"
            )
        fitting = [candidate for candidate in orders if candidate in days]
        if not fitting:
            raise PestflowError(
                f"{places[text]}: '{text}' has day and month in another order than {narrowed_by}"
            )
        if fitting != orders:
            orders, narrowed_by = fitting, f"'{text}'"
    # 13/06/25 could be from 2013 too. That is a real doubt only if it gathers the dates in fewer years.
    years = {candidate: len({days[candidate].year for days in readings.values()}) for candidate in orders}
    if orders[0] != "ymd" and "ymd" in orders and years["ymd"] >= years[orders[0]]:
        orders.remove("ymd")
    for text, days in readings.items():
        possible = {days[candidate]: candidate for candidate in reversed(orders)}
        if len(possible) > 1:
            choices = " or ".join(
                f"{day.day} {day:%B %Y} ({name})" for day, name in reversed(possible.items())
            )
            raise PestflowError(f"{places[text]}: '{text}' could be {choices}: say which with --date-order")
    return {text: days[orders[0]] for text, days in readings.items()}


def _readings(text: str) -> dict[str, date]:
    """The day under each order that gives one."""
    numeric = NUMERIC.fullmatch(text)
    if numeric and len(numeric[1]) <= 2:
        days = {order: _day(dict(zip(order, numeric.groups(), strict=True))) for order in ORDERS}
        return {order: day for order, day in days.items() if day}
    if numeric:
        day = _day(dict(zip("ymd", numeric.groups(), strict=True)))
    elif serial := SERIAL.fullmatch(text):
        day = SERIAL_EPOCH + timedelta(days=int(serial[1]))
    else:
        day = _spelled_out(text)
    return dict.fromkeys(ORDERS, day) if day else {}


def _day(parts: dict[str, str]) -> date | None:
    if len(parts["y"]) not in (2, 4):
        return None
    year = int(parts["y"]) + (2000 if len(parts["y"]) == 2 else 0)
    try:
        return date(year, int(parts["m"]), int(parts["d"]))
    except ValueError:
        return None


def _spelled_out(text: str) -> date | None:
    """dateutil fills in what is missing and guesses at the order: take only what survives other choices."""
    if text.isdigit() and len(text) < 8:  # 030625 has three readings
        return None
    try:
        first = parser.parse(text, default=datetime(2000, 1, 1), ignoretz=True).date()
        # It would read 20250603 as 6 March when asked for the day first.
        day_first = not re.match(r"\d{4}", text)
        second = parser.parse(text, default=datetime(2004, 3, 2), ignoretz=True, dayfirst=day_first).date()
    except (ValueError, OverflowError):
        return None
    return first if first == second else None
