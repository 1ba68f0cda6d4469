"""Something about the data that the user should know."""

from msgspec import Struct


class Finding(Struct, frozen=True):
    kind: str
    message: str
    advice: str
