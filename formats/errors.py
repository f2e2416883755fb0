"""The errors that jfrtool raises on purpose."""


class JfrtoolError(Exception):
    """A failure whose message, one line, says what failed, where, and what to do."""

    exit_status = 1


class UsageError(JfrtoolError):
    """Options that are malformed or contradict each other."""

    exit_status = 2
