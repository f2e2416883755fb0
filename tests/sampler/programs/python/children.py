"""Starts children in every way. Prints the warnings that forking gave, alone and with a thread."""

import multiprocessing
import os
import subprocess
import sys
import threading
import warnings

from shop.billing import spin


def by_fork():
    spin(150)


def by_spawn():
    spin(150)


def by_forkserver():
    spin(150)


def warnings_of_fork():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if (pid := os.fork()) == 0:
            os._exit(0)
    os.waitpid(pid, 0)
    return len(caught)


if __name__ == "__main__":
    alone = warnings_of_fork()
    for method in ("fork", "spawn", "forkserver"):
        child = multiprocessing.get_context(method).Process(target=globals()[f"by_{method}"])
        child.start()
        child.join()
    code = "from shop.billing import Invoice; Invoice(150)"
    subprocess.run([sys.executable, "-c", code], check=True)
    done = threading.Event()
    threading.Thread(target=done.wait).start()
    print(alone, warnings_of_fork())
    done.set()
