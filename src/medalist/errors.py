"""The failures that medalist explains to its user."""

from medalist.terminal import printable


class MedalistError(Exception):
    """A failure with a message for the user. The command line exits with status 1."""

    def __str__(self) -> str:
        return printable(super().__str__())


class InputError(MedalistError, ValueError):
    """A file or option is wrong. The message names it and the remedy; the command line exits with status 2."""


class DamagedError(InputError):
    """A part of a run folder is missing or cannot be read."""
