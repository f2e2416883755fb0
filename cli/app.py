"""The entry point. What it does comes before the imports, which are most of a short run."""

import gc
import signal
import sys


def main() -> None:
    # Little is ever garbage here, and looking for it would take a tenth of the time.
    gc.set_threshold(200_000)
    # Leaving by an exception removes temporary files and half-written outputs.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from jfrtool.cli.commands import run

        run(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()
