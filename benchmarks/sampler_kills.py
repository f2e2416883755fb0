"""100 SIGKILLs at random instants. Run: PYTHONPATH=tests python benchmarks/sampler_kills.py"""

import random
from statistics import median

from support.kills import kill_at
from support.sampling import new_path

KILLS = 100

if __name__ == "__main__":
    kills = [kill_at(random.uniform(0.5, 2), new_path("rec.jfr")) for _ in range(KILLS)]
    agreed = sum(set(kill.jdk_samples.values()) == {kill.samples} for kill in kills)
    missing_ms = [kill.missing_ms for kill in kills]
    shares = [kill.share_of_samples for kill in kills]
    print(f"{agreed} of {KILLS} files open in every JDK with all their samples")
    print(f"missing at the end: median {median(missing_ms):.0f} ms, most {max(missing_ms):.0f} ms")
    print(f"samples before that: {min(shares):.1%} to {max(shares):.1%} of those due")
    raise SystemExit(agreed < KILLS or max(missing_ms) >= 1000)
