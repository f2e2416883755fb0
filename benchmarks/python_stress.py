"""A million samples at 10 kHz on each interpreter, while its frames are in flux.

Run: PYTHONPATH=tests python benchmarks/python_stress.py [SAMPLES [VERSION...]]
"""

import sys

from support.pythons import SCRIPTS, VERSIONS, environment, python, share_whole_and_merged
from support.sampling import record

RATE_HZ = 10_000


def stress(version, wanted):
    command = python(version), SCRIPTS / "stress.py", 1.1 * wanted / RATE_HZ
    recorded = record(*command, flags=("-i", "100us"), env=environment(version), timeout=None)
    assert recorded.done.stdout == "sound\n"
    # A sample that stands for several intervals is repeated, with the same time.
    walks = len({each.startTime for each in recorded.recording.events("jdk.ExecutionSample")})
    print(
        f"{version:5}: no crash in {walks:,} walks for {recorded.samples:,} samples; "
        f"{share_whole_and_merged(recorded.path):.3%} whole and merged; "
        f"failed walks {dict(recorded.failed_walks)}",
        flush=True,
    )
    recorded.path.unlink()


if __name__ == "__main__":
    for version in sys.argv[2:] or VERSIONS:
        stress(version, int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
