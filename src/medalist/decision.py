"""Every guess, with its reason."""

from msgspec import Struct


class Decision(Struct, frozen=True):
    """One thing that was worked out or told, with the reason for it."""

    subject: str
    value: str
    reason: str
    guess: bool = False
    """The files could not settle it, so the user should confirm it."""

    def __str__(self) -> str:
        return f"{self.subject}: {self.value} ({'A GUESS: ' * self.guess}{self.reason})"
