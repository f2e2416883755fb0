"""What a flame graph says about the profile that it shows."""

from jfrtool.formats.calltree import View
from jfrtool.formats.profile import Profile
from jfrtool.formats.units import format_duration, format_time, format_weight, listed


def inputs(profile: Profile) -> str:
    return listed(profile.origin.inputs, most=3) or "profile"


def title(profile: Profile, view: View) -> str:
    return view.title or inputs(profile)


def amount(profile: Profile) -> str:
    return f"{profile.name} profile: {format_weight(profile.total, profile.unit)}"


def facts(profile: Profile) -> list[str]:
    """What was recorded, in what unit, when, and by whom."""
    origin = profile.origin
    found = [f"{profile.unit} from {listed(origin.event_types, most=4)}"]
    if origin.span_ns:
        start, end = origin.span_ns
        found += [format_time(start), format_duration(end - start)]
    if origin.producers:
        found.append(listed(origin.producers, most=2))
    return found


def view_notes(view: View) -> list[str]:
    return [f"frames under {view.minwidth:g}% are left out"] if view.minwidth else []
