"""The errors that jfrtool raises on purpose."""


class JfrtoolError(Exception):
    """A failure whose message, one line, says what failed, where, and what to do."""

    exit_status = 1


class UsageError(JfrtoolError):
    """Options that are malformed or contradict each other."""

    exit_status = 2


class Unreadable(JfrtoolError):
    """An input of which nothing can be read. Among other inputs, that is only damage."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.name = name
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


class NothingSelected(JfrtoolError):
    """The input is readable, but holds nothing of what was asked for."""


class DamageWarning(UserWarning):
    """A part of a recording could not be read. The rest was."""
