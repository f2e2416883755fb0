"""A million samples at 10 kHz on each interpreter, while its frames are in flux.

Run: PYTHONPATH=tests python benchmarks/python_stress.py [SAMPLES [VERSION...]]
"""

import sys
from collections import Counter

from support.pythons import SCRIPTS, VERSIONS, environment, python, share_whole_and_merged
from support.sampling import record

RATE_HZ = 10_000


def stress(version, wanted):
    """Short threads lose some samples, so further runs make up the number."""
    walks, merged, failed = 0, 0, Counter()
    while walks < wanted:
        command = python(version), SCRIPTS / "stress.py", 1 + (wanted - walks) / RATE_HZ
        recorded = record(*command, flags=("-i", "100us"), env=environment(version), timeout=None)
        assert recorded.done.stdout == "sound\n"
        # A sample that stands for several intervals is repeated, with the same time.
        taken = len({each.startTime for each in recorded.recording.events("jdk.ExecutionSample")})
        walks += taken
        merged += taken * share_whole_and_merged(recorded.path)
        failed += recorded.failed_walks
        recorded.path.unlink()
    print(
        f"{version:5}: no crash in {walks:,} samples; {merged / walks:.3%} whole and merged; "
        f"failed walks {dict(failed)}",
        flush=True,
    )


if __name__ == "__main__":
    for version in sys.argv[2:] or VERSIONS:
        stress(version, int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
