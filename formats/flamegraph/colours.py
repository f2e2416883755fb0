"""The colour of each kind of frame, for the page and the SVG alike."""

import zlib
from colorsys import hls_to_rgb
from typing import NamedTuple


class Colour(NamedTuple):
    legend: str
    hue: int  # degrees
    saturation: int  # percent

    def fill(self, name: str = "") -> str:
        """On white. Names differ a little in shade, so that neighbours can be told apart."""
        lightness = 0.74 + (zlib.crc32(name.encode()) % 7 - 3 if name else 0) / 100
        red_green_blue = hls_to_rgb(self.hue / 360, lightness, self.saturation / 100)
        return "#" + bytes(round(255 * each) for each in red_green_blue).hex()


# By the values of `names.Kind`, in the legend's order.
KIND_COLOURS = {
    "compiled": Colour("Java compiled", 138, 52),
    "inlined": Colour("Java inlined", 180, 50),
    "c1 compiled": Colour("Java C1", 84, 56),
    "interpreted": Colour("Java interpreted", 46, 84),
    "java": Colour("Java", 112, 30),
    "python": Colour("Python", 218, 80),
    "native": Colour("Native", 14, 86),
    "native inlined": Colour("Native inlined", 342, 70),
    "kernel": Colour("Kernel", 268, 66),
    "class": Colour("Class", 200, 78),
    "unknown": Colour("Frame", 28, 90),
    "marker": Colour("Thread or marker", 220, 10),
}
