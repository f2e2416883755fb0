"""The types that a chunk declares, and their translation to and from its element tree."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

# Name, attributes, children.
Element: TypeAlias = "tuple[str, Mapping[str, str], Sequence[Element]]"

EVENT = "jdk.jfr.Event"
ANNOTATION = "java.lang.annotation.Annotation"
STRING = "java.lang.String"
INTEGER_BITS = {"byte": 8, "short": 16, "int": 32, "long": 64}
PRIMITIVES = (*INTEGER_BITS, "boolean", "char", "float", "double", STRING)

# Ids 0 and 1 mark metadata and checkpoint records.
FIRST_TYPE_ID = 2

_FORMAT_1_PREFIXES = {"com.oracle.jdk.": "jdk.", "com.oracle.jfr.types.": "jdk.types."}
_TIME_ANNOTATIONS = {"jdk.jfr.Timestamp": "Timestamp", "jdk.jfr.Timespan": "Timespan"}
_JAVA_KEYWORD = re.compile(
    "_|abstract|assert|boolean|break|byte|case|catch|char|class|const|continue|default|do|double|"
    "else|enum|extends|false|final|finally|float|for|goto|if|implements|import|instanceof|int|"
    "interface|long|native|new|null|package|private|protected|public|return|short|static|strictfp|"
    "super|switch|synchronized|this|throw|throws|transient|true|try|void|volatile|while"
)


class Annotation(NamedTuple):
    type: str
    values: Mapping[str, str] = {}


class Field(NamedTuple):
    name: str
    type: str
    pooled: bool = False
    array: bool = False
    annotations: tuple[Annotation, ...] = ()

    def annotation(self, name: str) -> str | None:
        """The value of `jdk.jfr.<name>`: empty if it has none, None if the field lacks it."""
        for annotation in self.annotations:
            if annotation.type == f"jdk.jfr.{name}":
                return annotation.values.get("value", "")
        return None

    def time_unit(self) -> tuple[str, str] | None:
        """("Timestamp" or "Timespan", its unit), if the field holds a time."""
        for annotation in self.annotations:
            if kind := _TIME_ANNOTATIONS.get(annotation.type):
                return kind, annotation.values.get("value", "")
        # Every event starts with ticks, even where its writer does not say so.
        return ("Timestamp", "TICKS") if self.name == "startTime" and self.type == "long" else None


class Setting(NamedTuple):
    name: str
    type: str
    default: str
    annotations: tuple[Annotation, ...] = ()


class Class(NamedTuple):
    name: str
    fields: tuple[Field, ...] = ()
    super_type: str | None = None
    simple: bool = False
    annotations: tuple[Annotation, ...] = ()
    settings: tuple[Setting, ...] = ()

    @property
    def is_event(self) -> bool:
        return self.super_type == EVENT

    def position(self, *names: str) -> int | None:
        """Where the first of these fields that exists stands."""
        for name in names:
            for position, field in enumerate(self.fields):
                if field.name == name:
                    return position
        return None


class Metadata:
    """A chunk's classes.

    Classes refer to each other by key, so that they can be renumbered. A key is the class's name,
    with `#2`, `#3` added for namesakes: two class loaders can each register the same event.
    """

    def __init__(
        self, classes: Mapping[str, Class], ids: Mapping[str, int], region: Mapping[str, str]
    ) -> None:
        self.classes = classes
        self.ids = ids
        self.region = region
        self.keys = {ids[key]: key for key in classes}
        self.keys_by_name: dict[str, list[str]] = {}
        for key in self.keys.values():
            self.keys_by_name.setdefault(classes[key].name, []).append(key)

    @classmethod
    def declare(cls, classes: Iterable[Class]) -> Metadata:
        """Number classes in the order given."""
        by_name = {each.name: each for each in classes}
        return cls(by_name, {name: n for n, name in enumerate(by_name, FIRST_TYPE_ID)}, {})

    @classmethod
    def from_tree(cls, root: Element) -> Metadata:
        """Raises KeyError or ValueError if a required attribute is missing or malformed."""
        listed = (e for part in _named("metadata", root[2]) for e in _named("class", part[2]))
        # Of two classes with one id the later counts, as in the JDK.
        elements = {int(element[1]["id"]) % 2**64: element for element in listed}
        names = [_modern_name(attributes["name"]) for _, attributes, _ in elements.values()]
        keys = list(unique_keys(names))
        ids = dict(zip(keys, elements, strict=True))
        found = [*zip(keys, names, elements.values(), strict=True)]
        # A primitive is known by its name, however often it is declared.
        reader = _TreeReader(
            {e[1]["id"]: name if name in PRIMITIVES else key for key, name, e in found}
        )
        classes = {key: reader.read_class(name, element) for key, name, element in found}
        region = next((attributes for _, attributes, _ in _named("region", root[2])), {})
        return cls(classes, ids, region)

    def to_tree(self) -> Element:
        classes = [self._class_element(key, each) for key, each in self.classes.items()]
        return "root", {}, [("metadata", {}, classes), ("region", self.region, [])]

    def _class_element(self, key: str, declared: Class) -> Element:
        attributes = {"id": str(self.ids[key]), "name": declared.name}
        if declared.super_type:
            attributes["superType"] = declared.super_type
        # The JDK takes any value of a flag as true, so false ones are left out.
        if declared.simple:
            attributes["simpleType"] = "true"
        children = [self._field_element(field) for field in declared.fields]
        for setting in declared.settings:
            if setting.type in self.classes:
                children.append(self._member("setting", setting, {"defaultValue": setting.default}))
        return "class", attributes, children + self._annotation_elements(declared.annotations)

    def _field_element(self, field: Field) -> Element:
        flags = {"constantPool": "true"} if field.pooled else {}
        return self._member("field", field, flags | ({"dimension": "1"} if field.array else {}))

    def _member(self, tag: str, member: Field | Setting, more: dict[str, str]) -> Element:
        # The key of an undeclared type is `#` and its id.
        type_id = self.ids.get(member.type, member.type[1:])
        attributes = {"name": member.name, "class": str(type_id), **more}
        return tag, attributes, self._annotation_elements(member.annotations)

    def _annotation_elements(self, annotations: Iterable[Annotation]) -> list[Element]:
        return [
            ("annotation", {**each.values, "class": str(self.ids[each.type])}, [])
            for each in annotations
            if each.type in self.classes
        ]


def java_name(name: str) -> str:
    """As the JDK wants it. `http://example.com/a/class` becomes `example.com.a._class`."""
    if name in PRIMITIVES:
        return name
    parts = [re.sub(r"[^\w$]", "_", part) for part in re.split("[./]", name.split("://")[-1])]
    return ".".join(
        f"_{part or '_'}"
        if not part or part[0].isdigit() or _JAVA_KEYWORD.fullmatch(part)
        else part
        for part in parts
    )


def unique_keys(names: Iterable[str]) -> Iterator[str]:
    uses: dict[str, int] = {}
    for name in names:
        name = name.replace("#", "##")
        uses[name] = uses.get(name, 0) + 1
        yield name if uses[name] == 1 else f"{name}#{uses[name]}"


class _TreeReader(NamedTuple):
    keys: Mapping[str, str]

    def read_class(self, name: str, element: Element) -> Class:
        _, attributes, children = element
        children = [] if name in PRIMITIVES else children
        fields = tuple(
            Field(
                field["name"],
                self._key(field),
                field.get("constantPool", "false") != "false",
                field.get("dimension", "0") != "0",
                self._annotations(inner),
            )
            for _, field, inner in _named("field", children)
        )
        settings = tuple(
            Setting(s["name"], self._key(s), s.get("defaultValue", ""), self._annotations(inner))
            for _, s, inner in _named("setting", children)
        )
        simple = attributes.get("simpleType", "false") != "false" and len(fields) == 1
        annotations = self._annotations(children)
        return Class(name, fields, attributes.get("superType"), simple, annotations, settings)

    def _annotations(self, children: Sequence[Element]) -> tuple[Annotation, ...]:
        return tuple(
            [
                Annotation(self._key(values), values)
                for tag, values, _ in children
                if tag == "annotation"
            ]
        )

    def _key(self, attributes: Mapping[str, str]) -> str:
        """An undeclared type gets a key that no class has; only reading such a value fails."""
        type_id = attributes["class"]
        return self.keys.get(type_id) or f"#{type_id}"


def _named(name: str, elements: Sequence[Element]) -> list[Element]:
    return [element for element in elements if element[0] == name]


def _modern_name(name: str) -> str:
    for old, new in _FORMAT_1_PREFIXES.items():
        if name.startswith(old):
            return new + name.removeprefix(old)
    return "jdk.jfr.DataAmount" if name == "jdk.jfr.MemoryAmount" else name
