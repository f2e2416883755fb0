"""Writes the fields of Protocol Buffers. A message is its fields, joined."""

_VARINT, _FIXED64, _LENGTH_DELIMITED = range(3)


def varint(value: int) -> bytes:
    value %= 2**64
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def number(field: int, value: int) -> bytes:
    return varint(field << 3 | _VARINT) + varint(value)


def fixed64(field: int, value: int) -> bytes:
    return varint(field << 3 | _FIXED64) + (value % 2**64).to_bytes(8, "little")


def nested(field: int, *parts: bytes) -> bytes:
    """A message, text, or packed numbers."""
    content = b"".join(parts)
    return varint(field << 3 | _LENGTH_DELIMITED) + varint(len(content)) + content
