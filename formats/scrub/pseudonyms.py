"""Stand-ins for names. Each is just a serial number, so none can be checked against a guess."""

from __future__ import annotations

import json
import re
from collections import Counter
from pathlib import Path

from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.files import replacing

_PSEUDONYM = re.compile(r"hidden_([a-z]+)_([0-9]{1,9})")


def is_pseudonym(text: str) -> bool:
    return bool(_PSEUDONYM.fullmatch(text))


class Pseudonyms:
    def __init__(self) -> None:
        self._by_original: dict[tuple[str, str], str] = {}
        self._last: Counter[str] = Counter()

    def of(self, kind: str, original: str) -> str:
        if (kind, original) not in self._by_original:
            self._last[kind] += 1
            self._by_original[kind, original] = f"hidden_{kind}_{self._last[kind]}"
        return self._by_original[kind, original]

    def reserve(self, text: str) -> None:
        """If it is a pseudonym from an earlier scrub, its number is not given out again."""
        if found := _PSEUDONYM.fullmatch(text):
            self._last[found[1]] = max(self._last[found[1]], int(found[2]))

    @classmethod
    def load(cls, path: Path) -> Pseudonyms:
        """An earlier map is carried on, so that a name has one pseudonym in all recordings."""
        pseudonyms = cls()
        if not path.exists():
            return pseudonyms
        try:
            for pseudonym, original in json.loads(path.read_bytes()).items():
                kind, _ = _PSEUDONYM.findall(pseudonym)[0]
                pseudonyms._by_original[kind, original] = pseudonym
                pseudonyms.reserve(pseudonym)
        except (ValueError, AttributeError, LookupError, TypeError) as error:
            raise JfrtoolError(
                f"{path}: is not a map of pseudonyms; choose another --map"
            ) from error
        return pseudonyms

    def save(self, path: Path) -> None:
        originals = {pseudonym: original for (_, original), pseudonym in self._by_original.items()}
        with replacing(path, mode=0o600) as out:
            out.write(json.dumps(originals, indent=1, ensure_ascii=False).encode() + b"\n")
