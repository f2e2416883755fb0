"""The sampler library in this very process."""

import ctypes
import sys
from contextlib import suppress

from jfrtool.recorder.library import find_library

# By which the sampler finds the interpreter that calls it.
INTERPRETER_CODE = ctypes.cast(ctypes.pythonapi.Py_GetVersion, ctypes.c_void_p)


def load_sampler(kind: type[ctypes.CDLL]) -> ctypes.CDLL:
    """A preloaded copy comes first: it may be another installation's, and it is what records."""
    if sys.platform == "linux":
        with suppress(AttributeError):
            if (everything := kind(None)).jfrtool_python_span:
                return everything
    return kind(str(find_library()))
