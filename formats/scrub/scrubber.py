"""The edits that scrubbing makes to a recording as it is rewritten."""

from __future__ import annotations

import fnmatch
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from jfrtool.formats.columns import ids
from jfrtool.formats.errors import JfrtoolError, UsageError
from jfrtool.formats.jfr.chunk import NOWHERE, Chunk, Query, number_position
from jfrtool.formats.jfr.editor import Edit, Editor, blank
from jfrtool.formats.jfr.metadata import PRIMITIVES, Annotation, Class, Field, Metadata, java_name
from jfrtool.formats.jfr.standard_types import ACTIVE_SETTING, SYMBOL
from jfrtool.formats.jfr.texts import holds_text, is_string
from jfrtool.formats.recording import Recording
from jfrtool.formats.scrub import policy
from jfrtool.formats.scrub.hiding import Hider
from jfrtool.formats.scrub.policy import Rule
from jfrtool.formats.scrub.pseudonyms import Pseudonyms, is_pseudonym
from jfrtool.formats.scrub.rewriter import Rewriter
from jfrtool.formats.scrub.survey import Survey
from jfrtool.formats.units import listed

# What a reader needs to show a value. Other annotations, such as labels, are free text.
_UNIT_ANNOTATIONS = frozenset(
    f"jdk.jfr.{name}"
    for name in (
        *("BooleanFlag", "ContentType", "DataAmount", "Frequency", "MemoryAddress", "Percentage"),
        *("Timespan", "Timestamp", "Unsigned"),
    )
)
_LABELS = ("jdk.jfr.Category", "jdk.jfr.Description", "jdk.jfr.Label")
# Declaring these says who wrote a chunk, and so how to read it.
_MARKERS = ("datadog.ExecutionSample", "jdk.GarbageCollection", "jfrtool.Process")


class Choices(NamedTuple):
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    hide: Sequence[str] = ()


def _names(type_name: str, field_name: str | None = None) -> list[str]:
    """What a user may call it: with or without its package."""
    suffix = "" if field_name is None else f".{field_name}"
    return [type_name + suffix, type_name.rpartition(".")[2] + suffix]


def _matches(globs: Iterable[str], names: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, glob) for glob in globs for name in names)


class Scrubber(Editor):
    def __init__(self, recording: Recording, choices: Choices, pseudonyms: Pseudonyms) -> None:
        if recording.texts:
            raise JfrtoolError(f"{recording.texts[0].name}: only a JFR recording can be scrubbed")
        self.remaining: set[str] = set()  # kinds of text, for the report
        self.dropped_events: Counter[str] = Counter()
        self.emptied: set[str] = set()  # the fields without text that the user dropped
        self.hider = Hider(choices.hide, pseudonyms)
        self._choices = choices
        self._pseudonyms = pseudonyms
        self._rule = lru_cache(maxsize=2**14)(self._choose_rule)
        self._setting_owners: set[str] = set()
        self._event_counts = recording.event_counts
        self.survey = Survey(lambda declared, field: self._rule(declared.name, field.name))
        places: set[str] = set()
        for done, entry in enumerate(recording.chunks, 1):
            with entry.open(recording.observer) as chunk:
                self.survey.add(chunk)
                if choices.hide:
                    self.hider.learn(chunk)
                kept = {
                    each.name
                    for _, each in chunk.event_types(*entry.counts)
                    if self.keeps_events(each)
                }
                self.dropped_events.update({k: n for k, n in entry.counts.items() if k not in kept})
                self._setting_owners.update(_setting_owners(chunk))
                places.update(_places(chunk) if choices.keep or choices.drop else ())
            recording.observer.on_progress("Finding text", done, len(recording.chunks))
        _check_choices(choices, places)
        self._rewriter = Rewriter(self.survey.secrets, self.survey.programs, self.hider, pseudonyms)

    def _choose_rule(self, type_name: str, field_name: str) -> Rule | None:
        """None if the user keeps it. A field's own mention beats its type's."""
        for names in (_names(type_name, field_name), _names(type_name)):
            if _matches(self._choices.drop, names):
                return Rule.REMOVE
            if _matches(self._choices.keep, names):
                return None
        return policy.rule_for(type_name, field_name)

    def keeps_events(self, declared: Class) -> bool:
        if _matches(self._choices.drop, _names(declared.name)):
            return False
        if not policy.is_dropped(declared.name):
            return True
        return any(self._rule(declared.name, field.name) is None for field in declared.fields)

    def is_descriptive(self, declared: Class) -> bool:
        return super().is_descriptive(declared) or policy.is_descriptive(declared.name)

    def declares(self, declared: Class) -> bool:
        if declared.name in _MARKERS:
            return True
        is_used = declared.name in self._event_counts or declared.name in self._setting_owners
        return is_used and self.keeps_events(declared)

    def edit(self, declared: Class, field: Field, metadata: Metadata) -> Edit:
        rule = self._rule(declared.name, field.name)
        if not holds_text(field, metadata):
            names = _names(declared.name, field.name) if field.name != "startTime" else []
            names += _names(field.type) if field.type not in PRIMITIVES else []
            if not _matches(self._choices.drop, names):
                return Edit()
            if not declared.is_event or declared.name in self._event_counts:
                self.emptied.add(f"{declared.name}.{field.name}")
            return Edit(replacement=blank(field, metadata))
        if declared.name == SYMBOL and is_string(Field("", SYMBOL), metadata):
            return Edit()  # symbols are rewritten in the fields that refer to them
        if rule is not None and not is_string(field, metadata):
            return Edit(replacement=blank(field, metadata))
        context = policy.CONTEXTS.get((declared.name, field.name))
        at = None if context is None else declared.position(context)
        kind = rule.value if rule else f"{declared.name}.{field.name}, as asked"

        @lru_cache(maxsize=2**14)
        def rewrite(text: str, context_text: str | None) -> str | None:
            known_context = None if context is None else context_text or ""
            new = self._rewriter.rewrite(rule, text, known_context) if rule else text
            if new:
                self.remaining.add("pseudonyms" if is_pseudonym(new) else kind)
            return new

        return Edit(rewrite, NOWHERE if at is None else at)

    def describe(self, declared: Class) -> Class:
        name = declared.name
        if not policy.is_producers_type(name):
            name = self.hider.type_name(name)
        has_labels = java_name(name).startswith(("jdk.", "jfrtool.", "www.oracle.com.hotspot."))

        def kept(annotations: Iterable[Annotation]) -> tuple[Annotation, ...]:
            return tuple(
                each
                for each in annotations
                if each.type in _UNIT_ANNOTATIONS
                or (
                    has_labels
                    and each.type in _LABELS
                    and all(map(self._rewriter.is_clean, each.values.values()))
                )
            )

        fields = [each._replace(annotations=kept(each.annotations)) for each in declared.fields]
        if name != declared.name:
            fields = [self._hidden(each, declared) for each in fields]
        return Class(
            name, (*fields,), declared.super_type, declared.simple, kept(declared.annotations)
        )

    def _hidden(self, field: Field, declared: Class) -> Field:
        if field.name in ("startTime", "duration", "eventThread", "stackTrace"):
            return field
        return field._replace(name=self._pseudonyms.of("field", f"{declared.name}.{field.name}"))

    def region(self, metadata: Metadata) -> dict[str, str]:
        return {key: text for key, text in metadata.region.items() if text.lstrip("-").isdecimal()}


def _setting_owners(chunk: Chunk) -> Iterator[str]:
    queries = [
        Query(type_id, key=number_position(declared, "id"))
        for type_id, declared in chunk.event_types(ACTIVE_SETTING.name)
    ]
    for batch in chunk.select(queries):
        keys = filter(None, map(chunk.metadata.keys.get, set(ids(batch.keys))))
        yield from (chunk.metadata.classes[key].name for key in keys)


def _places(chunk: Chunk) -> Iterator[str]:
    """What can be kept or dropped."""
    for declared in chunk.metadata.classes.values():
        is_value = not declared.super_type and declared.name not in (*PRIMITIVES, SYMBOL)
        if is_value or declared.name in chunk.entry.counts:
            fields = [field.name for field in declared.fields if field.name != "startTime"]
            for field_name in (None, *fields):
                yield from _names(declared.name, field_name)


def _check_choices(choices: Choices, places: set[str]) -> None:
    from difflib import get_close_matches

    if both := set(choices.keep) & set(choices.drop):
        raise UsageError(f"choose --keep or --drop for {listed(both)}, not both")
    for flag, globs in (("--keep", choices.keep), ("--drop", choices.drop)):
        for glob in globs:
            if not any(fnmatch.fnmatchcase(place, glob) for place in places):
                near = get_close_matches(glob, places)
                hint = (
                    f"did you mean {' or '.join(near)}?" if near else "`jfrtool info` lists types"
                )
                raise JfrtoolError(
                    f"{flag} {glob} matches no type or field that it applies to; {hint}"
                )
