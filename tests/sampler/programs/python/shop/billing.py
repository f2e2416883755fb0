"""Code whose names and lines the tests know."""

import time


def spin(ms):
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        for _ in range(2000):
            pass


class Invoice:
    def __init__(self, ms):
        spin(ms)

    @property
    def total(self):
        def prix_à_payer():
            spin(100)

        return prix_à_payer()
