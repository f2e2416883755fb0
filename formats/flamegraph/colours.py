"""The colour of each kind of frame, for the page and the SVG alike."""

from typing import NamedTuple


class Colour(NamedTuple):
    legend: str
    hue: int  # degrees
    saturation: int  # percent


# By the values of `names.Kind`, in the legend's order.
KIND_COLOURS = {
    "compiled": Colour("Java compiled", 138, 52),
    "inlined": Colour("Java inlined", 180, 50),
    "c1 compiled": Colour("Java C1", 84, 56),
    "interpreted": Colour("Java interpreted", 48, 82),
    "java": Colour("Java", 112, 30),
    "python": Colour("Python", 218, 80),
    "native": Colour("Native", 14, 86),
    "kernel": Colour("Kernel", 268, 66),
    "class": Colour("Class", 200, 78),
    "unknown": Colour("Frame", 28, 90),
    "marker": Colour("Thread or marker", 220, 10),
}
