"""Class, method and function names: whole, unless the user hides them."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Sequence
from functools import lru_cache

from jfrtool.formats.jfr.chunk import NOWHERE, Chunk, reference_position
from jfrtool.formats.jfr.records import pooled_text
from jfrtool.formats.jfr.standard_types import (
    CLASS,
    INTERPRETER_DESCRIPTOR,
    METHOD,
    NATIVE_DESCRIPTOR,
    PYTHON_DESCRIPTOR,
)
from jfrtool.formats.jfr.texts import Text, texts
from jfrtool.formats.names import Naming
from jfrtool.formats.scrub.pseudonyms import Pseudonyms

# Profilers name unknown code by its file's path, and compilers name lambdas by theirs.
_FOLDERS = re.compile(r"(?:(?<![\w$/)>\];])/|\b[A-Za-z]:[\\/])(?:[^\\/]*+[\\/])*")
_CLASS_IN_DESCRIPTOR = re.compile(r"L([^;()]++)(;?)")
_WORD = re.compile(r"[^\W_]+")
# A glob also covers what is inside the package, class or namespace that it names.
_INSIDE = ("", ".*", "$*", "::*")
_NAMING = Naming()


def without_folders(name: str) -> str:
    return _FOLDERS.sub("", name) if "/" in name or "\\" in name else name


class Hider:
    def __init__(self, globs: Sequence[str], pseudonyms: Pseudonyms) -> None:
        self.globs = globs
        self.unmatched = dict.fromkeys(globs)
        self._pseudonyms = pseudonyms
        self._hides = lru_cache(maxsize=2**16)(self._use_globs)
        self._class_words: set[str] = set()

    def _matching(self, name: str) -> list[str]:
        return [
            glob
            for glob in self.globs
            if any(fnmatch.fnmatchcase(name, glob + end) for end in _INSIDE)
        ]

    def _use_globs(self, name: str) -> bool:
        matching = self._matching(name)
        for glob in matching:
            self.unmatched.pop(glob, None)
        return bool(matching)

    def learn(self, chunk: Chunk) -> None:
        """Call it for every chunk before anything is hidden."""
        for found in texts(
            chunk, lambda declared, field: declared.name in (CLASS, METHOD, "jdk.types.Package")
        ):
            self._pseudonyms.reserve(found.text)
            shown = _NAMING.class_leaf(found.text).name if found.declared.name == CLASS else ""
            if shown and self._hides(shown):
                own_name = shown.rpartition(".")[2].partition("$$")[0]
                self._class_words.update(
                    filter(lambda word: word[:1].isupper(), own_name.split("$"))
                )
            if self.globs and found.declared.name == METHOD and "." in found.text:
                self._learn_python_classes(chunk, found)
        for declared in chunk.metadata.classes.values():
            for name in (declared.name, *(field.name for field in declared.fields)):
                self._pseudonyms.reserve(name)

    def _learn_python_classes(self, chunk: Chunk, method: Text) -> None:
        """They are part of the function's name, and the module takes the class's place."""
        at = reference_position(method.declared, "type")
        if at == NOWHERE:
            return
        module = pooled_text(chunk, method.declared.fields[at], method.siblings[at])
        *scopes, _ = method.text.split(".")
        if self._matching(".".join([module, *scopes])):
            self._class_words.update(filter(lambda word: word[:1].isupper(), scopes))

    def is_mentioned(self, text: str) -> bool:
        """Threads, for one, are often named after their class."""
        return self._is_spelled_out(text) or not self._class_words.isdisjoint(_WORD.findall(text))

    def _is_spelled_out(self, text: str) -> bool:
        return any(fnmatch.fnmatchcase(text, f"*{glob}*") for glob in self.globs)

    def class_name(self, name: str) -> str:
        """A native function's class is its library."""
        if name.startswith("["):
            return self.descriptor(name)
        return self.type_name(without_folders(name))

    def type_name(self, name: str) -> str:
        shown = _NAMING.class_leaf(name).name if self.globs else ""
        return self._pseudonyms.of("class", shown) if shown and self._hides(shown) else name

    def descriptor(self, descriptor: str) -> str:
        if not self.globs or descriptor in (INTERPRETER_DESCRIPTOR, PYTHON_DESCRIPTOR):
            return descriptor
        return _CLASS_IN_DESCRIPTOR.sub(
            lambda each: f"L{self.class_name(each[1])}{each[2]}", descriptor
        )

    def package(self, name: str) -> str:
        dotted = name.replace("/", ".")
        is_hidden = self._matching(dotted) or self._matching(f"{dotted}.")
        return self._pseudonyms.of("package", dotted) if is_hidden else name

    def method(self, name: str, owner: str) -> str:
        name = without_folders(name)
        if not self.globs or not name or name in ("<init>", "<clinit>"):
            return name
        shown_owner = _NAMING.class_leaf(without_folders(owner)).name
        function = _NAMING.method("", name, NATIVE_DESCRIPTOR, "", 0).name
        full_name = f"{shown_owner}.{function}" if owner else function
        as_java = function.removeprefix("Java_").replace("_", ".")  # if it is a JNI function
        names = shown_owner, function, full_name, as_java
        # Templates and generics hold other types' names.
        is_hidden = any(map(self._hides, names)) or self._is_spelled_out(function)
        return self._pseudonyms.of("method", full_name) if is_hidden else name
