"""Amounts and times, as people read and write them."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from itertools import islice

NS_PER_UNIT = {
    "ns": 1,
    "us": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
    "d": 86400 * 10**9,
}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_DURATION = re.compile(rf"(\d{{1,19}})(?:\.(\d{{1,19}}))? *({'|'.join(NS_PER_UNIT)})")
_BYTES = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) *(?:([kmg])(b|ib?)?|b)?", re.IGNORECASE)


def parse_bytes(text: str) -> int | None:
    """`1kB` is 1,000, and `1KiB` and `1k` are 1,024, as they are to the sampler."""
    match = _BYTES.fullmatch(text.strip())
    if not match:
        return None
    number, prefix, suffix = (each.lower() for each in match.groups(""))
    step = 1000 if suffix == "b" else 1024
    return int(float(number) * step ** ("", "k", "m", "g").index(prefix))


def parse_duration_ns(text: str) -> int | None:
    """Reads `10ms`, `1.5 s` and the like."""
    match = _DURATION.fullmatch(text.strip())
    if not match:
        return None
    whole, fraction, unit = match.groups("")
    return int(whole + fraction) * NS_PER_UNIT[unit] // int(10 ** len(fraction))


def format_duration(ns: float) -> str:
    if abs(ns) >= NS_PER_UNIT["m"]:
        minutes, seconds = divmod(round(abs(ns) / 1e9), 60)
        hours, minutes = divmod(minutes, 60)
        sign = "-" if ns < 0 else ""
        return sign + (f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s")
    return _scaled(ns, 1000, ("ns", "us", "ms", "s"))


def format_bytes(count: float) -> str:
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB", "TiB", "PiB"))


def format_weight(weight: int, unit: str) -> str:
    if unit == "nanoseconds":
        return format_duration(weight)
    return format_bytes(weight) if unit == "bytes" else counted(weight, unit.removesuffix("s"))


def format_time(epoch_ns: int) -> str:
    """In UTC, in a form that `--from` and `--to` take."""
    try:
        instant = EPOCH + timedelta(microseconds=epoch_ns // 1000)
    except OverflowError:
        return f"{epoch_ns} ns after 1970"
    return instant.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Collection[str], most: int = 20) -> str:
    shown = ", ".join(islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _scaled(amount: float, step: int, units: tuple[str, ...]) -> str:
    power = 0
    while abs(amount) >= step and power < len(units) - 1:
        amount /= step
        power += 1
    return f"{amount:.{3 if abs(amount) < 999.5 else 4}g} {units[power]}"
