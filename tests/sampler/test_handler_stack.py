"""The handler checks for a fixed amount of stack before it samples. No path may take more."""

import re
import tomllib
from collections import defaultdict
from functools import cache

from support.requirements import ROOT, need_program
from support.sampler_build import NATIVE, SOURCES
from support.sampling import compile_each

RED_ZONE = 128
# What these call through a pointer. Any other such call is taken for a read of memory.
POINTED_TO = {
    "offer_signal": "take",
    "capture_walk": "walk|walk_thread",
}


def call_graph():
    """By GCC's account, each function's bytes of stack and its callees."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    flags = project["tool"]["setuptools"]["ext-modules"][-1]["extra-compile-args"]
    flags = *flags, "-O2", "-fPIC", "-fcallgraph-info=su", f"-I{NATIVE}"
    objects = compile_each(need_program("gcc"), flags, SOURCES)
    text = "".join(each.with_suffix(".ci").read_text() for each in objects)
    sizes = re.findall(r'node: \{ title: "([^"]+)" label: "[^"]*?(\d+) bytes', text)
    callees = defaultdict(set)
    for caller, callee in re.findall(r'sourcename: "([^"]+)" targetname: "([^"]+)"', text):
        callees[caller].add(callee)
    return {function: int(size) for function, size in sizes}, callees


def plain_name(function):
    return function.rpartition(":")[2].partition(".")[0]


def test_the_deepest_path_fits():
    sizes, callees = call_graph()

    def targets(caller):
        found = callees[caller] - {"__indirect_call"}
        if found != callees[caller]:
            pattern = POINTED_TO.get(plain_name(caller), "read_own")
            found |= {each for each in sizes if re.fullmatch(pattern, plain_name(each))}
        # Only hooks walk from where they are, and they check for themselves.
        return {each for each in found if plain_name(each) != "walk_from_here"}

    @cache
    def deepest(function):
        size, path = max(map(deepest, targets(function)), default=(0, ()))
        return size + sizes.get(function, 0), (plain_name(function), *path)

    size, path = deepest("threads_take_signal")
    assert {"take", "capture_walk", "read_own"} <= {*path}
    room = re.search(r"HANDLER_STACK_SIZE = (\d+)", (NATIVE / "sampler/stack_room.h").read_text())
    assert size + RED_ZONE <= int(room[1]), path
