"""Record a running program into JFR, and convert any JFR recording.

The names here are the public API. The modules below this one are not.
"""

from jfrtool.formats.errors import DamageWarning, JfrtoolError
from jfrtool.formats.jfr.records import Record
from jfrtool.formats.observer import Damage
from jfrtool.formats.profile import Profile
from jfrtool.formats.recording import Recording, open

__all__ = ["Damage", "DamageWarning", "JfrtoolError", "Profile", "Record", "Recording", "open"]
