import random

import pytest

import jfrtool
from support.recordings import ChunkBuilder, write


@pytest.mark.parametrize("rate", [1, 32_768, 24_000_000, 999_999_999, 2_593_906_417, 9 * 10**9])
def test_ticks_become_nanoseconds_exactly(tmp_path, rate):
    built = ChunkBuilder(ticks_per_second=rate).sample("main")
    recording = jfrtool.open(write(tmp_path / "rec.jfr", built))
    chance = random.Random(rate)
    with recording.chunks[0].open(recording.observer) as chunk:
        for _ in range(5000):
            # Rounding goes wrong, if at all, right beside a whole nanosecond or second.
            ns = chance.getrandbits(chance.randint(1, 58))
            for near in (ns * rate // 10**9, ns // 10**9 * rate):
                for ticks in (max(near - 1, 0), near, near + 1):
                    assert chunk.native.span_ns(ticks) == ticks * 10**9 // rate
