"""Finds the entries of a DWARF unit that describe code, without decoding the rest.

Nearly all of a unit is types and variables. pyelftools would build an object for each, so they
are stepped over here by their sizes, and it decodes only the entries that are asked for.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from elftools.dwarf.abbrevtable import AbbrevDecl
from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.structs import DWARFStructs

_LEB = rb"[\x80-\xff]*+[\x00-\x7f]"
# A code, then a tag, a flag, and pairs of attribute and form. An implicit constant is a triple.
_DECLARATION = re.compile(rb"(?!\0)(%b)(%b[\0\1](?:(?!\0\0)%b(?:\x21%b|%b))*+\0\0)" % ((_LEB,) * 5))

_FORMS_BY_SIZE = {
    0: "flag_present implicit_const",
    1: "data1 ref1 flag strx1 addrx1",
    2: "data2 ref2 strx2 addrx2",
    3: "strx3 addrx3",
    4: "data4 ref4 strx4 addrx4 ref_sup4",
    8: "data8 ref8 ref_sig8 ref_sup8",
    16: "data16",
}
_SIZES = {form: size for size, forms in _FORMS_BY_SIZE.items() for form in forms.split()}
_OFFSET_FORMS = "strp", "line_strp", "sec_offset", "strp_sup", "GNU_strp_alt", "GNU_ref_alt"
_NUMBER_FORMS = "sdata", "udata", "ref_udata", "strx", "addrx", "loclistx", "rnglistx"
_NUMBER, _STRING, _BLOCK = -1, -2, -3
_VARIABLE_FORMS = {
    **dict.fromkeys(_NUMBER_FORMS, _NUMBER),
    **{"string": _STRING, "exprloc": _BLOCK, "block": _BLOCK},
    **{"block1": 1, "block2": 2, "block4": 4},  # the width of their length
}
_CODE_TAGS = "DW_TAG_subprogram", "DW_TAG_inlined_subroutine"
_RARELY_AROUND_CODE = "DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_subprogram"
_SIBLING = "DW_AT_sibling", "DW_FORM_ref4"


def unsigned_leb(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    if (value := data[at]) < 0x80:
        return value, at + 1
    value = 0
    for shift in range(0, 128, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise ValueError("a number has no end")


class Abbreviations:
    """Stands in for pyelftools' table. Units repeat declarations, which are parsed only once."""

    def __init__(self, section: bytes, at: int, structs: DWARFStructs) -> None:
        self._structs = structs
        self.encoded: dict[int, bytes] = {}
        while match := _DECLARATION.match(section, at):
            self.encoded[unsigned_leb(section, at)[0]] = match[2]
            at = match.end()

    def get_abbrev(self, code: int) -> AbbrevDecl:
        return _declaration(self.encoded[code], self._structs)


@lru_cache(maxsize=2**14)
def _declaration(encoded: bytes, structs: DWARFStructs) -> AbbrevDecl:
    return AbbrevDecl(0, structs.Dwarf_abbrev_declaration.parse(encoded))


class _Shape(NamedTuple):
    steps: tuple[tuple[int, int], ...]  # so many bytes, then a value of variable size
    last_bytes: int
    has_children: bool
    is_code: bool
    is_inlined: bool
    can_be_jumped: bool  # its last four bytes say where its children end


@lru_cache(maxsize=2**14)
def _shape(encoded: bytes, structs: DWARFStructs) -> _Shape:
    declared = _declaration(encoded, structs)
    offset_size = structs.dwarf_format // 8
    sizes = _SIZES | dict.fromkeys(_OFFSET_FORMS, offset_size)
    sizes["addr"] = structs.address_size
    sizes["ref_addr"] = structs.address_size if structs.dwarf_version == 2 else offset_size
    specs = list(declared.iter_attr_specs())
    steps, fixed = [], 0
    for _, full_form in specs:
        form = str(full_form).removeprefix("DW_FORM_")
        if form in sizes:
            fixed += sizes[form]
        else:
            steps.append((fixed, _VARIABLE_FORMS[form]))
            fixed = 0
    tag = declared["tag"]
    is_code = tag in _CODE_TAGS and any(
        name in ("DW_AT_low_pc", "DW_AT_ranges") for name, _ in specs
    )
    can_be_jumped = tag in _RARELY_AROUND_CODE and not is_code and specs[-1:] == [_SIBLING]
    return _Shape(
        tuple(steps), fixed, declared.has_children(), is_code, tag == _CODE_TAGS[1], can_be_jumped
    )


def code_entries(
    data: bytes, unit: CompileUnit, abbreviations: Abbreviations, is_thorough: bool
) -> Iterator[tuple[int, bool, int]]:
    """For each function or inlined call that has addresses: its offset, whether it is inlined,
    and the offset of the nearest such entry around it, or 0. If not thorough, it does not look
    inside classes, where only lambdas and other local classes have their code."""
    order: Literal["little", "big"] = "little" if unit.structs.little_endian else "big"
    shapes: dict[int, _Shape] = {}
    at, end = unit.cu_die_offset, unit.cu_offset + unit.size
    owner = 0
    owners: list[int] = []
    while at < end:
        start, code = at, data[at]
        at += 1
        if not code:
            owner = owners.pop() if owners else 0
            continue
        if code > 0x7F:
            code, at = unsigned_leb(data, start)
        if code not in shapes:
            shapes[code] = _shape(abbreviations.encoded[code], unit.structs)
        steps, last_bytes, has_children, is_code, is_inlined, can_be_jumped = shapes[code]
        for fixed, kind in steps:
            at += fixed
            if kind == _STRING:
                at = data.index(0, at) + 1
            elif kind > 0:
                at += kind + int.from_bytes(data[at : at + kind], order)
            else:
                number, at = unsigned_leb(data, at)
                at += number if kind == _BLOCK else 0
        at += last_bytes
        if is_code:
            yield start, is_inlined, owner
        if can_be_jumped and not is_thorough:
            at = max(at, unit.cu_offset + int.from_bytes(data[at - 4 : at], order))
        elif has_children:
            owners.append(owner)
            owner = start if is_code else owner
