"""Builds small recordings of format 0.9, with one thread and one stack. A tick is 1 ms."""

import struct

from jfrtool.formats.jfr import legacy_schema
from jfrtool.formats.jfr.legacy_schema import DataType as Data
from support.recordings import START_NS

_THREAD, _JAVA_THREAD, _STACK, _CLASS, _METHOD, _SYMBOL = 7, 8, 9, 10, 32, 33
_SAMPLE, _MONITOR = 20, 21


def _field(name, data_type, content_type=0, index=0):
    return {"name": name, "data_type": data_type, "content_type": content_type, "index": index}


_STRUCTS = {
    "frame": [_field("method", Data.U64, _METHOD), _field("line", Data.I32)],
    "Thread": [_field("name", Data.UTF8)],
    "JavaThread": [_field("thread", Data.U32, _THREAD)],
    "StackTrace": [_field("truncated", Data.BOOLEAN), _field("frames", Data.STRUCT_ARRAY)],
    "Class": [_field("name", Data.U64, _SYMBOL), _field("modifiers", Data.I16)],
    "Method": [_field("class", Data.U64, _CLASS), _field("name", Data.U64, _SYMBOL)],
    "UTFConstant": [_field("utf8", Data.UTF8)],
    "vm/prof/execution_sample": [
        _field("sampledThread", Data.U32, _THREAD),
        _field("stackTrace", Data.U64, _STACK),
    ],
    "java/monitor_enter": [
        _field("klass", Data.U64, _CLASS),
        _field("previousOwner", Data.I64, _JAVA_THREAD),
        _field("offsets", Data.ARRAY, index=Data.I16),
        _field("note", Data.UTF16),
    ],
}
_NAMES = list(_STRUCTS)
_PRODUCER = {
    "id": 1,
    "uri": "http://www.oracle.com/hotspot/jvm/",
    "structs": list(_STRUCTS.values()),
    "pools": [
        {"id": n, "name": _NAMES[at], "key_type": Data.U32 if at == 1 else Data.U64, "struct": at}
        for at, n in enumerate((_THREAD, _JAVA_THREAD, _STACK, _CLASS, _METHOD, _SYMBOL), 1)
    ],
    "events": [
        {"id": n, "path": _NAMES[at], "struct": at}
        | dict.fromkeys(("has_start", "has_thread", "has_stack"), n == _MONITOR)
        for at, n in enumerate((_SAMPLE, _MONITOR), 7)
    ],
}


def _text(text):
    return struct.pack(">H", len(text)) + text.encode()


def _record(type_id, body):
    return struct.pack(">ii", len(body) + 8, type_id) + body


class OldChunk:
    def __init__(self):
        self.body = b""
        self._checkpoint = 0

    def record(self, type_id, body):
        self.body += _record(type_id, body)
        return self

    def sample(self, ticks):
        return self.record(_SAMPLE, struct.pack(">qIQ", ticks, 4321, 1))

    def monitor(self, start_ticks, end_ticks):
        fields = struct.pack(">qqIQQqihhi", end_ticks, start_ticks, 4321, 1, 1, 77, 2, -1, 2, 2)
        return self.record(_MONITOR, fields + "😀".encode("utf-16-be"))

    def checkpoint(self, ticks, method="run"):
        pools = [
            struct.pack(">iiI", _THREAD, 1, 4321) + _text("main"),
            struct.pack(">iiQI", _JAVA_THREAD, 1, 77, 4321),
            struct.pack(">iiQ?iQi", _STACK, 1, 1, False, 1, 1, -1),
            struct.pack(">iiQQh", _CLASS, 1, 1, 1, 1),
            struct.pack(">iiQQQ", _METHOD, 1, 1, 1, 2),
            struct.pack(">iiQ", _SYMBOL, 2, 1)
            + _text("a/A")
            + struct.pack(">Q", 2)
            + _text(method),
        ]
        previous, self._checkpoint = self._checkpoint, legacy_schema.HEADER_SIZE + len(self.body)
        return self.record(1, struct.pack(">qq", ticks, previous) + b"".join(pools))

    def __bytes__(self):
        start_ms = START_NS // 10**6
        metadata = {
            "producers": [_PRODUCER],
            "start_ms": start_ms,
            "end_ms": start_ms + 10_000,
            "start_ticks": 0,
            "ticks_per_second": 1000,
            "checkpoint_offset": self._checkpoint,
        }
        offset = legacy_schema.HEADER_SIZE + len(self.body)
        header = legacy_schema.Header.build({"metadata_offset": offset})
        return header + self.body + _record(0, legacy_schema.MetadataBody.build(metadata))
