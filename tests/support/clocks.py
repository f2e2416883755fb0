"""Records the scenarios of `clocks.c`, and reads the truth that they print."""

from collections import Counter

from support.sampling import build, record


def record_clocks(events, *scenario, flags=(), **options):
    return record(build("clocks.c", *flags), *scenario, flags=["-e", events], **options)


def truth(recorded):
    totals = Counter()
    for name, value in map(str.split, recorded.done.stdout.splitlines()):
        totals[name] += float(value)
    return totals


def under(stacks, frames):
    return sum(weight for stack, weight in stacks.items() if f";{frames};" in f";{stack};")


def settings(recorded):
    return {each.name: each.value for each in recorded.recording.events("jdk.ActiveSetting")}
