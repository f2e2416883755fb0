"""Says `ready` once a thread waits, and when a line comes runs a script, if one is named."""

import runpy
import sys
import threading


class Inbox:
    def wait(self, started):
        started.release()
        never = threading.Lock()
        never.acquire()
        never.acquire()


started = threading.Lock()
started.acquire()
threading.Thread(target=Inbox().wait, args=[started], name="mail room", daemon=True).start()
started.acquire()
print("ready", flush=True)
sys.stdin.readline()
if sys.argv[1:]:
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
