"""Finds what in a recording is not known to be safe."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

from jfrtool.formats.jfr.chunk import Chunk
from jfrtool.formats.jfr.metadata import Class, Field
from jfrtool.formats.jfr.records import element_value, events, text_of
from jfrtool.formats.jfr.standard_types import SYMBOL
from jfrtool.formats.jfr.texts import Text, texts
from jfrtool.formats.scrub.plain_text import OS_NAME_LENGTH
from jfrtool.formats.scrub.policy import CONTEXTS, Rule, rule_for
from jfrtool.formats.scrub.rewriter import EXEMPT_RULES, Secrets, base_name, safe_part

# A JVM's copy of its own header, which holds only numbers. No event refers to it.
_CHUNK_HEADER = "jdk.types.ChunkHeader"


def _by_policy(declared: Class, field: Field) -> Rule | None:
    return rule_for(declared.name, field.name)


class Survey:
    def __init__(
        self, rule_of: Callable[[Class, Field], Rule | None] = _by_policy, in_full: bool = True
    ) -> None:
        """A field with no rule is kept. If not in full, it only finds which fields are unsafe."""
        self.unsafe: Counter[str] = Counter()  # how many values, by `type.field`
        self.secrets = Secrets()
        self.programs: set[str] = set()  # the names that threads and processes get by default
        self._rule_of = rule_of
        self._in_full = in_full

    def add(self, chunk: Chunk) -> None:
        for module in events(chunk, "jfrtool.Module"):
            self.programs.add(base_name(text_of(module, "path"))[:OS_NAME_LENGTH])
        for found in texts(chunk, self._is_wanted):
            rule = self._rule_of(found.declared, found.field) or Rule.FIXED
            kept = safe_part(rule, found.text, _context(chunk, found), self.programs)
            if kept != found.text:
                self.unsafe[f"{found.declared.name}.{found.field.name}"] += 1
                if self._in_full:
                    self._add_secrets(rule, found.text)

    def _is_wanted(self, declared: Class, field: Field) -> bool:
        # Symbols are judged in the fields that refer to them.
        if declared.name in (SYMBOL, _CHUNK_HEADER):
            return False
        is_known = not self._in_full and f"{declared.name}.{field.name}" in self.unsafe
        return not is_known and self._rule_of(declared, field) not in (None, *EXEMPT_RULES)

    def _add_secrets(self, rule: Rule, text: str) -> None:
        self.secrets.add(text)
        for word in re.split(r"[\s=,]", text) if rule is Rule.ARGUMENTS else ():
            self.secrets.add(word)


def _context(chunk: Chunk, found: Text) -> str | None:
    name = CONTEXTS.get((found.declared.name, found.field.name))
    at = None if name is None else found.declared.position(name)
    if at is None or found.declared.fields[at].array:
        return None
    return str(element_value(chunk, found.declared.fields[at], found.siblings[at]) or "")
