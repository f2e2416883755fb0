"""What frames are called."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from jfrtool.formats.jfr.standard_types import (
    INTERPRETER_DESCRIPTOR,
    KERNEL_DESCRIPTOR,
    NATIVE_DESCRIPTOR,
    PYTHON_DESCRIPTOR,
)
from jfrtool.formats.text import printable


class Kind(StrEnum):
    INTERPRETED = "interpreted"
    C1_COMPILED = "c1 compiled"
    COMPILED = "compiled"
    INLINED = "inlined"
    JAVA = "java"  # in a mode that is not known, or a native method
    PYTHON = "python"
    NATIVE = "native"
    NATIVE_INLINED = "native inlined"
    KERNEL = "kernel"
    CLASS = "class"  # what was allocated or locked
    MARKER = "marker"
    UNKNOWN = "unknown"


class Frame(NamedTuple):
    name: str
    kind: Kind
    source_file: str = ""


TRUNCATED = Frame("[truncated]", Kind.MARKER)
NO_STACK = Frame("[no stack]", Kind.MARKER)
UNKNOWN = Frame("[unknown]", Kind.MARKER)
ONLY_NATIVE = Frame("[native code]", Kind.MARKER)  # in place of a stack that has nothing else

_NATIVE_DESCRIPTORS = NATIVE_DESCRIPTOR, KERNEL_DESCRIPTOR, INTERPRETER_DESCRIPTOR

_JAVA_KINDS = {
    "Interpreted": Kind.INTERPRETED,
    "C1 compiled": Kind.C1_COMPILED,
    "JIT compiled": Kind.COMPILED,
    "Inlined": Kind.INLINED,
}
# The suffixes that flamegraph.pl and async-profiler use, and one for Python.
_ANNOTATIONS = {
    Kind.INTERPRETED: "_[0]",
    Kind.C1_COMPILED: "_[1]",
    Kind.COMPILED: "_[j]",
    Kind.INLINED: "_[i]",
    Kind.KERNEL: "_[k]",
    Kind.PYTHON: "_[p]",
}
_ANNOTATED_KINDS = {suffix: kind for kind, suffix in _ANNOTATIONS.items()}
_ANNOTATIONS[Kind.NATIVE_INLINED] = _ANNOTATIONS[Kind.INLINED]
_PRIMITIVES = {
    "B": "byte",
    "C": "char",
    "D": "double",
    "F": "float",
    "I": "int",
    "J": "long",
    "S": "short",
    "Z": "boolean",
}

_ADDRESS = r"[+./]0x[0-9a-fA-F]+"
_GENERATED_SUFFIX = re.compile(
    rf"(\$\$Lambda|LambdaForm\$[A-Za-z]+)(?:\$\d+)?(?:{_ADDRESS})?(?:[./]\d+)?(?![\w$])"
    r"|(\bGenerated(?:Method|Constructor|SerializationConstructor)Accessor|\$Proxy|\bjdk[./]proxy)"
    r"\d+(?![\w$])"
)
_HIDDEN_CLASS_SUFFIX = re.compile(r"[+./](?:0x[0-9a-fA-F]++(?:[./]\d++)?|(?<!\+)\d++)$")
_TYPE_DESCRIPTOR = re.compile(r"(\[*+)(?:L([^;]*+);?|([BCDFIJSZ]))?")
_MANGLED_PREFIXES = ("_Z", "_R")
_UNNAMED = re.compile(r"(.+)\+0x[1-9a-f][0-9a-f]*(?::\d+)?")


def module_of_unnamed(name: str) -> str | None:
    """The sampler calls a function that has no symbol `module+0xaddress`."""
    match = _UNNAMED.fullmatch(name) if "+0x" in name else None
    return match[1] if match else None


def is_native(owner: str, name: str, descriptor: str) -> bool:
    return descriptor in _NATIVE_DESCRIPTORS or (not owner and bool(name))


def source_files(frames: Iterable[Frame]) -> dict[str, str]:
    """By the name as it is shown, for the frames that have one."""
    return {
        printable(each.name): printable(each.source_file) for each in frames if each.source_file
    }


class Naming(NamedTuple):
    raw_names: bool = False
    simple: bool = False
    signatures: bool = False
    lines: bool = False
    annotate: bool = False
    interpreter_frames: bool = False
    managed_only: bool = False
    kinds: bool = True  # without them, a method that ran in several modes makes one node

    @property
    def plain(self) -> Naming:
        """Full names, with nothing added."""
        return Naming(self.raw_names)

    def method(self, owner: str, name: str, descriptor: str, frame_type: str, line: int) -> Frame:
        if descriptor == PYTHON_DESCRIPTOR:
            module = owner.rpartition(".")[2] if self.simple else owner
            text, kind = f"{module}.{name}", Kind.PYTHON
        elif not owner or descriptor in _NATIVE_DESCRIPTORS:
            if not name:
                return UNKNOWN
            is_kernel = frame_type == "Kernel" or descriptor == KERNEL_DESCRIPTOR
            native = Kind.NATIVE_INLINED if frame_type == "Inlined" else Kind.NATIVE
            text, kind = self._symbol(name), Kind.KERNEL if is_kernel else native
        else:
            text, kind = self._class_name(owner), _JAVA_KINDS.get(frame_type, Kind.JAVA)
            if name:
                text = f"{text}.{name}{self._parameters(descriptor) if self.signatures else ''}"
        if self.lines and line > 0:
            text = f"{text}:{line}"
        return self._annotated(text, kind)

    def class_leaf(self, name: str) -> Frame:
        return Frame(self._class_name(name), Kind.CLASS) if name else UNKNOWN

    def from_text(self, text: str) -> Frame:
        """A frame of collapsed stacks, where class and method cannot be told apart."""
        if text in (TRUNCATED.name, NO_STACK.name, UNKNOWN.name, ONLY_NATIVE.name):
            return Frame(text, Kind.MARKER)
        kind = _ANNOTATED_KINDS.get(text[-4:], Kind.UNKNOWN)
        if self.raw_names:
            return Frame(text, kind)
        bare = text if kind is Kind.UNKNOWN else text[:-4]
        return self._annotated(self._symbol(_GENERATED_SUFFIX.sub(r"\1\2", bare)), kind)

    def _annotated(self, text: str, kind: Kind) -> Frame:
        text += _ANNOTATIONS.get(kind, "") if self.annotate else ""
        return Frame(text, kind if self.kinds else Kind.UNKNOWN)

    @lru_cache(maxsize=2**12)  # noqa: B019 (there are few namings, and they are small)
    def _class_name(self, name: str) -> str:
        if name.startswith("[") and (array := _TYPE_DESCRIPTOR.fullmatch(name)):
            return self._described_type(array)
        if not self.raw_names and (name[-1:].isdigit() or "0x" in name):
            name = _HIDDEN_CLASS_SUFFIX.sub("", _GENERATED_SUFFIX.sub(r"\1\2", name)) or name
        name = name.replace("/", ".")
        return name.rpartition(".")[2] if self.simple else name

    def _described_type(self, descriptor: re.Match[str]) -> str:
        brackets, name, primitive = descriptor.groups("")
        element = _PRIMITIVES.get(primitive) or self._class_name(name.lstrip("["))
        return element + "[]" * len(brackets)

    def _parameters(self, descriptor: str) -> str:
        found = _TYPE_DESCRIPTOR.finditer(descriptor.partition(")")[0], 1)
        return f"({', '.join(self._described_type(each) for each in found if each[0])})"

    def _symbol(self, symbol: str) -> str:
        if self.raw_names or not symbol.startswith(_MANGLED_PREFIXES):
            return symbol
        from multi_demangle import DemangleOptions, demangle_symbol

        mangled, at, rest = symbol.partition("@")
        options = DemangleOptions(return_type=False, parameters=self.signatures)
        return f"{demangle_symbol(mangled, options)}{at}{rest}"
