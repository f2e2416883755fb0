"""Every public recording, scrubbed."""

import re
from pathlib import Path

import pytest

import jfrtool
from jfrtool.formats.summary import Summary
from support import command, peers
from support.requirements import need_shared

HOME = re.compile(rb"(?<![\w$])/(home|Users|root)/|[A-Z]:[\\/]+(Users|Documents and Settings)")


@pytest.fixture(scope="module")
def scrubbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scrubbed")
    originals = sorted(need_shared("corpus/files").iterdir())
    pairs = {each: folder / each.name.removesuffix(".gz") for each in originals}
    for original, copy in pairs.items():
        command.jfrtool("scrub", original, "-o", copy)
    return pairs


def test_totals_stay_and_home_directories_go(scrubbed):
    had_homes = 0
    for original, copy in scrubbed.items():
        before, after = (Summary(jfrtool.open(each, strict=True)) for each in (original, copy))
        assert after.profiles == before.profiles, original
        assert after.sensitive == [], original
        assert not HOME.search(copy.read_bytes()), original
        had_homes += any(HOME.search(each.path.read_bytes()) for each in before.recording.inputs)
    assert had_homes > 20


def test_the_jdk_and_jmc_read_every_event(scrubbed):
    counter = Path(__file__).with_name("CountEvents.java")
    lines = peers.java("-cp", peers.jmc_class_path(), counter, *scrubbed.values(), version=25)
    for copy, line in zip(scrubbed.values(), lines.splitlines(), strict=True):
        counts = jfrtool.open(copy).event_counts
        samples = counts.get("jdk.ExecutionSample", 0)
        allocations = counts.get("jdk.ObjectAllocationInNewTLAB", 0)
        assert line == f"{sum(counts.values())} {samples} {allocations}", copy
