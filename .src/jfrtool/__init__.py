"""Record a running program into JFR, and convert any JFR recording.

The names here are the public API. The modules below this one are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Damage",
    "DamageWarning",
    "JfrtoolError",
    "Profile",
    "Record",
    "Recording",
    "open",
    "record",
    "span",
]

if TYPE_CHECKING:
    from jfrtool.formats.errors import DamageWarning, JfrtoolError
    from jfrtool.formats.jfr.records import Record
    from jfrtool.formats.observer import Damage
    from jfrtool.formats.profile import Profile
    from jfrtool.formats.recording import Recording, open
    from jfrtool.recorder.in_process import record
    from jfrtool.recorder.spans import span
else:  # Loaded on first use, so that a command imports only what it needs.
    _MODULES = {
        "Damage": "formats.observer",
        "DamageWarning": "formats.errors",
        "JfrtoolError": "formats.errors",
        "Profile": "formats.profile",
        "Record": "formats.jfr.records",
        "Recording": "formats.recording",
        "open": "formats.recording",
        "record": "recorder.in_process",
        "span": "recorder.spans",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'jfrtool' has no attribute {name!r}")
        # Kept, since `jfrtool.span` is looked up in hot code.
        globals()[name] = getattr(import_module(f"jfrtool.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__():
        return __all__
