"""Format 0.9 is read by rewriting each chunk as a modern one, so nothing else knows of it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import construct as cs

from jfrtool.formats import _decoder
from jfrtool.formats.columns import column
from jfrtool.formats.jfr import legacy_schema, schema
from jfrtool.formats.jfr.legacy_plan import Planner

# The largest real one is 110 KB.
MAX_METADATA_BYTES = 2**22

_RECORD_HEAD_BYTES = 8


def translate(chunk: memoryview, path: Path) -> tuple[int, int, int]:
    """Gives the malformed records as (count, first offset, bytes). Raises ValueError."""
    metadata_offset = legacy_schema.Header.parse(chunk[: legacy_schema.HEADER_SIZE]).metadata_offset
    body = chunk[metadata_offset + _RECORD_HEAD_BYTES :]
    if not body or metadata_offset < legacy_schema.HEADER_SIZE:
        raise ValueError("its metadata, which comes last, is missing")
    try:
        old = legacy_schema.MetadataBody.parse(body[:MAX_METADATA_BYTES])
        region = (
            {"locale": old.region.locale, "gmtOffset": str(old.region.gmt_offset_ms)}
            if old.region
            else {}
        )
        metadata, plan = Planner(old.producers).finish(region)
    except (cs.ConstructError, LookupError) as error:
        raise ValueError(
            "its metadata is cut short, malformed or past the limit of 4 MiB"
        ) from error
    records = chunk[:metadata_offset]
    landmarks = column(sorted(_checkpoint_offsets(records, old.checkpoint_offset)))
    (events, checkpoint), malformed = _decoder.translate_legacy(records, landmarks, plan)
    with path.open("wb") as out:
        schema.write_chunk(
            out,
            [schema.metadata_record(metadata, 1), events],
            checkpoint,
            start_ns=old.start_ms * 10**6,
            duration_ns=(old.end_ms - old.start_ms) * 10**6,
            start_ticks=old.start_ticks,
            ticks_per_second=old.ticks_per_second,
        )
    return malformed


def _checkpoint_offsets(records: memoryview, newest: int) -> Iterator[int]:
    """They are where reading can go on after a malformed record."""
    offset, last = newest, len(records)
    while 0 < offset < last and int.from_bytes(records[offset + 4 : offset + 8]) == 1:
        yield offset
        offset, last = int.from_bytes(records[offset + 16 : offset + 24]), offset
