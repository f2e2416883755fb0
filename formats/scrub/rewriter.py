"""Applies a rule of the policy to one text."""

from __future__ import annotations

import re
from collections.abc import Iterable

from jfrtool.formats.scrub import plain_text
from jfrtool.formats.scrub.hiding import Hider
from jfrtool.formats.scrub.policy import Rule
from jfrtool.formats.scrub.pseudonyms import Pseudonyms, is_pseudonym

# Shorter values turn up in other text by chance.
MIN_SECRET_LENGTH = 8
# Free text that is longer is never kept, so no longer secret can be in what is.
MAX_KEPT_LENGTH = 4096

# These get a pseudonym where they cannot stay, since events are grouped by them.
_PSEUDONYM_KINDS = {
    Rule.FILE: "file",
    Rule.HOST: "host",
    Rule.LOADER: "loader",
    Rule.PATH: "path",
    Rule.PROGRAM: "program",
    Rule.THREAD: "thread",
}
# These are not free text, so they stay whatever removed value they contain.
EXEMPT_RULES = (Rule.FIXED, Rule.CLASS, Rule.METHOD, Rule.DESCRIPTOR, Rule.PACKAGE, Rule.MEMBER)


def base_name(path: str) -> str:
    return re.split(r"[\\/]", path)[-1]


def safe_part(rule: Rule, text: str, context: str | None, programs: Iterable[str] = ()) -> str:
    """What may stay of free text, going by its form alone. `context` is a setting's name."""
    if rule in (Rule.FILE, Rule.SOURCE):
        return base_name(text)
    if rule is Rule.SETTING:
        is_safe = (
            plain_text.is_setting_name(text)
            if context is None
            else plain_text.is_plain_setting(context, text)
        )
    elif rule is Rule.THREAD:
        is_plain = plain_text.is_runtime_thread(text) or plain_text.is_pool_thread(text)
        is_safe = is_plain or text in programs
    elif rule is Rule.PROGRAM:
        is_safe = text in programs
    else:
        is_safe = rule is Rule.TEXT or (rule is Rule.LOADER and text in plain_text.RUNTIME_LOADERS)
    return text if is_safe or (rule in _PSEUDONYM_KINDS and is_pseudonym(text)) else ""


class Secrets:
    """The values that were removed, indexed so that any text can be searched for all of them."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._lengths: dict[str, set[int]] = {}  # by how values begin

    def add(self, value: str) -> None:
        if MIN_SECRET_LENGTH <= len(value) <= MAX_KEPT_LENGTH:
            self._values.add(value)
            self._lengths.setdefault(value[:MIN_SECRET_LENGTH], set()).add(len(value))

    def are_in(self, text: str) -> bool:
        return len(text) > MAX_KEPT_LENGTH or any(
            text[at : at + length] in self._values
            for at in range(len(text) - MIN_SECRET_LENGTH + 1)
            for length in self._lengths.get(text[at : at + MIN_SECRET_LENGTH], ())
        )


class Rewriter:
    def __init__(
        self, secrets: Secrets, programs: set[str], hider: Hider, pseudonyms: Pseudonyms
    ) -> None:
        self._secrets = secrets
        self._programs = programs
        self._hider = hider
        self._pseudonyms = pseudonyms

    def is_clean(self, text: str) -> bool:
        return not self._secrets.are_in(text) and not self._hider.is_mentioned(text)

    def rewrite(self, rule: Rule, text: str, context: str | None) -> str | None:
        if not text or rule is Rule.FIXED:
            return text
        if rule in EXEMPT_RULES:
            return self._name(rule, text, context or "")
        kept = safe_part(rule, text, context, self._programs)
        if rule is Rule.SETTING:  # one of a few words or an amount, which arguments often repeat
            may_be_code = context is not None and not plain_text.names_no_code(kept)
            return None if not kept or (may_be_code and self._hider.is_mentioned(kept)) else kept
        # A source file is named for its class.
        may_stay = not (rule is Rule.SOURCE and self._hider.globs) and not is_pseudonym(kept)
        if kept and may_stay and self.is_clean(kept):
            return kept
        kind = _PSEUDONYM_KINDS.get(rule)
        return kind and self._pseudonyms.of(kind, text)

    def _name(self, rule: Rule, text: str, owner: str) -> str | None:
        if rule is Rule.METHOD:
            return self._hider.method(text, owner)
        if rule is Rule.CLASS:
            return self._hider.class_name(text)
        if rule is Rule.DESCRIPTOR:
            return self._hider.descriptor(text)
        if rule is Rule.PACKAGE:
            return self._hider.package(text)
        # Whose field it is, is not recorded.
        return self._pseudonyms.of("field", text) if self._hider.globs else text
