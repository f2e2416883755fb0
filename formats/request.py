"""Makes the profile that a user asks of a recording, or says why there is none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from jfrtool.formats.errors import JfrtoolError, NothingSelected, UsageError
from jfrtool.formats.filters import Filters
from jfrtool.formats.inputs import Input
from jfrtool.formats.jfr.background import Background
from jfrtool.formats.jfr.catalog import METHOD_TRACE, PROFILES, Measure
from jfrtool.formats.jfr.chunk import ChunkEntry
from jfrtool.formats.jfr.context import Context
from jfrtool.formats.jfr.profiles import Gathered, Gatherer, NoWeight, Plan, Weight
from jfrtool.formats.jfr.selector import Selector
from jfrtool.formats.jfr.sources import Part
from jfrtool.formats.names import Naming
from jfrtool.formats.observer import Damage, Observer
from jfrtool.formats.profile import Profile, ProfileBuilder
from jfrtool.formats.units import listed

if TYPE_CHECKING:
    from jfrtool.formats.recording import Recording


class Request(NamedTuple):
    name: str | None = None
    event: str | None = None
    weight: Weight = Weight.USUAL
    filters: Filters = Filters()
    naming: Naming = Naming()
    keeps_time: bool = True
    needs_stacks: bool = True

    @classmethod
    def parse(
        cls,
        name: str | None,
        event: str | None,
        total: bool,
        count: bool,
        filters: Filters,
        naming: Naming,
    ) -> Request:
        if name is not None and name not in PROFILES:
            raise UsageError(f"{name!r} is not a profile; they are {', '.join(PROFILES)}")
        if name and event:
            raise UsageError(f"choose --{name} or --event, not both")
        if total and (count or event):
            raise UsageError(f"choose --total or --{'count' if count else 'event'}, not both")
        if naming.interpreter_frames and naming.managed_only:
            raise UsageError("choose --interpreter-frames or --managed-only, not both")
        weight = Weight.COUNT if count or event else Weight.TOTAL if total else Weight.USUAL
        return cls(name, event, weight, filters, naming)


def settle(recording: Recording, request: Request) -> Request:
    """Reads what the filters need to know of the recording, unless that has been done."""
    if request.filters.slower_than_ns is None:
        return request
    from jfrtool.formats.jfr.slow_times import with_slow_times

    return request._replace(filters=with_slow_times(recording, request.filters))


def make_profile(recording: Recording, request: Request) -> Profile:
    return make_profiles(recording, request, with_others=False)[0]


def make_profiles(recording: Recording, request: Request, with_others: bool) -> list[Profile]:
    """The profile asked for. With others: if none was named, all that match, in one pass."""
    request = settle(recording, request)
    plans = [choose(recording, request)]
    if with_others and not (request.name or request.event or recording.texts):
        others = recording.profile_names[1:]
        plans += [choose(recording, request._replace(name=name)) for name in others]
    while True:
        try:
            return _make(recording, request, plans)
        except NoWeight as missing:
            at = [plan.name for plan in plans].index(missing.profile)
            remarks = (*plans[at].remarks, f"{missing.cause}, so events are counted")
            plans[at] = plans[at]._replace(weight=Weight.COUNT, remarks=remarks)


class Findings(NamedTuple):
    """A harvest, fit to send to another process."""

    gathered: list[Gathered]
    background: Background
    text_remarks: list[str]
    seen_threads: dict[str, None]
    seen_states: dict[str, None]
    damage: list[Damage]


class Harvest:
    """The profiles of one request while they are gathered."""

    def __init__(self, request: Request, plans: list[Plan], span_ns: tuple[int, int]) -> None:
        shared = ProfileBuilder()
        self.request = request
        self.selector = Selector(request.filters, request.naming, shared, span_ns)
        self.gatherers = [
            Gatherer(plan, self.selector, shared.sibling(request.keeps_time)) for plan in plans
        ]
        self.background = Background(request.keeps_time)
        self.text_remarks: list[str] = []

    def read(self, recording: Recording) -> None:
        self.read_chunks(recording.chunks, recording.observer)
        if recording.texts:
            self.text_remarks += _add_texts(recording, self.request, self.gatherers[0].builder)

    def read_chunks(self, chunks: Sequence[ChunkEntry], observer: Observer) -> None:
        all_readers: list[Background | Gatherer] = [self.background, *self.gatherers]
        for done, entry in enumerate(chunks, 1):
            readers = [each for each in all_readers if each.needs(entry)]
            if readers:
                with entry.open(observer) as chunk:
                    context = Context(chunk)
                    for gatherer in self.gatherers[1:] if done == 1 else ():
                        gatherer.check(context)
                    for reader in readers:
                        reader.add(context)
            observer.on_progress("Reading", done, len(chunks))

    def findings(self, damage: list[Damage]) -> Findings:
        gathered = [each.gathered() for each in self.gatherers]
        seen = self.selector.seen_threads, self.selector.seen_states
        return Findings(gathered, self.background, self.text_remarks, *seen, damage)

    def absorb(self, findings: Findings) -> None:
        for gatherer, gathered in zip(self.gatherers, findings.gathered, strict=True):
            gatherer.absorb(gathered)
        self.background.absorb(findings.background)
        self.text_remarks += findings.text_remarks
        self.selector.seen_threads |= findings.seen_threads
        self.selector.seen_states |= findings.seen_states


def _make(recording: Recording, request: Request, plans: list[Plan]) -> list[Profile]:
    harvest = Harvest(request, plans, recording.span_ns)
    recording.read_into(harvest)
    selector = harvest.selector
    (start, end), (first, last) = recording.span_ns, selector.kept_span_ns
    origin = harvest.background.origin()._replace(
        inputs=tuple(dict.fromkeys(file.base_name for file in recording.inputs)),
        span_ns=(max(start, first), min(end, last)) if recording.chunks else None,
    )
    if request.keeps_time and METHOD_TRACE in recording.event_counts:
        from jfrtool.formats.jfr.calls import calls_for_timeline

        origin = origin._replace(calls=calls_for_timeline(recording, request))
    shared_remarks = [*_repeats(recording)]
    if slow := request.filters.slow_times:
        shared_remarks += slow.remarks
    if unseen := sorted(request.filters.states - selector.seen_states.keys()):
        shared_remarks.append(f"no sample is in the state {listed(unseen)}")
    profiles = []
    for gatherer in harvest.gatherers:
        plan = gatherer.plan
        own_origin = origin._replace(
            event_types=plan.event_types + ("collapsed stacks",) * bool(recording.texts),
            remarks=(
                *origin.remarks,
                *shared_remarks,
                *plan.remarks,
                *gatherer.finish(),
                *harvest.text_remarks,
            ),
        )
        profiles.append(Profile(plan.name, plan.unit, own_origin, gatherer.builder))
    if not profiles[0].total:
        why = _why_empty(profiles[0], harvest.gatherers[0], selector)
        raise NothingSelected(f"{recording.name}: the {profiles[0].name} profile {why}")
    return [profile for profile in profiles if profile.total]


def _repeats(recording: Recording) -> Iterator[str]:
    """As when a folder holds both a recording and what `--jfr` made of it."""
    first_files: dict[tuple[int, ...], Input] = {}
    for entry in recording.chunks:
        key = entry.start_ns, entry.duration_ns, *sorted(entry.counts.values())
        first = first_files.setdefault(key, entry.origin)
        if first is not entry.origin and entry.counts:
            names = f"{entry.origin.base_name} seems to repeat {first.base_name}"
            yield f"{names}, so those events count twice"
            return


def _why_empty(profile: Profile, gatherer: Gatherer, selector: Selector) -> str:
    if profile.cells.counts:
        return "has events, but all weigh nothing; --count counts them"
    is_filtered = selector.filters != Filters()
    if gatherer.paired_allocations:
        return f"is empty: all {'that matches ' * is_filtered}was freed"
    return f"has nothing that matches; {selector.what_would_match()}" if is_filtered else "is empty"


def choose(recording: Recording, request: Request) -> Plan:
    """Which events to use."""
    if request.event and _is_perf_event(recording, request.event):
        request = request._replace(name=request.event, weight=Weight.USUAL)
    elif request.event:
        event = _event_type(recording, request.event)
        parts = [Part(each, (Measure(event),)) for each in recording.chunks if event in each.counts]
        return Plan(event, parts, Weight.COUNT, request.needs_stacks)
    name = request.name or next(iter(recording.profile_names), None)
    if name not in recording.profile_names and not recording.texts:
        wanted = f"no {name} profile" if name else "no profile"
        raise NothingSelected(f"{recording.name}: holds {wanted}; {_alternatives(recording)}")
    parts, left_out = recording.sources.choose(name) if name else ([], [])
    remarks = tuple(f"{each} covers the same time, and is left out" for each in left_out)
    plan = Plan(name or "stacks", parts, request.weight, request.needs_stacks, remarks)
    return plan._replace(is_of_perf_event=_is_perf_event(recording, plan.name))


def _is_perf_event(recording: Recording, name: str) -> bool:
    is_taken = name in PROFILES or name in recording.event_counts
    return not is_taken and name in recording.profile_names


def option_for(profile_name: str) -> str:
    return f"--{profile_name}" if profile_name in PROFILES else f"--event {profile_name}"


def _event_type(recording: Recording, glob: str) -> str:
    if glob in recording.event_counts:
        return glob
    found = recording.matching_types([glob])
    if len(found) > 1:
        raise UsageError(f"--event takes one type, and {glob} matches {listed(found)}")
    if not found:
        raise no_such_events(recording, glob)
    return found[0]


def no_such_events(recording: Recording, wanted: str) -> NothingSelected:
    from difflib import get_close_matches

    names = [*get_close_matches(wanted, recording.event_counts), *recording.event_counts]
    if not names:
        why = "; collapsed stacks have none" if recording.texts else " at all"
        return NothingSelected(f"{recording.name}: has no events{why}")
    held = f"it has {listed(dict.fromkeys(names))}"
    return NothingSelected(f"{recording.name}: has no {wanted} events; {held}")


def _alternatives(recording: Recording) -> str:
    if recording.profile_names:
        return "try " + ", ".join(map(option_for, recording.profile_names))
    if any(name.startswith("jfrtool.") for name in recording.event_counts):
        return (
            "no samples were taken; `jfrtool info` shows any losses, or else the program was idle"
        )
    if recording.event_counts:
        return f"--event takes {listed(recording.event_counts)}"
    return "it has no events at all"


def _add_texts(recording: Recording, request: Request, builder: ProfileBuilder) -> list[str]:
    from jfrtool.formats import collapsed

    filters = request.filters
    needs_events = filters.has_times or filters.threads or filters.states or filters.slow_times
    if needs_events or request.weight is not Weight.USUAL:
        raise JfrtoolError(
            f"{recording.texts[0].name}: collapsed stacks have no times, threads, states or "
            "events; of the options that select, only -I and -X apply"
        )
    if request.naming.managed_only:
        raise JfrtoolError(
            f"{recording.texts[0].name}: collapsed stacks do not say which frames are native; "
            "leave out --managed-only"
        )
    return [
        remark
        for file in recording.texts
        for remark in collapsed.read(file, builder, filters, request.naming, recording.observer)
    ]
