"""Which pretrained encoders a plan may use."""

from typing import Literal

from msgspec import Struct

from medalist.decision import Decision

Reads = Literal["text", "pictures", "sound"]


class Encoder(Struct, frozen=True):
    """A kind of data offers its default ones, so that they can be named before anything is fetched."""

    name: str
    """On the Hugging Face hub, or a folder."""
    reads: Reads
    megabytes: int
    licence: str

    def __str__(self) -> str:
        return f"{self.name}, {self.megabytes:,} MB, licence: {self.licence}"


class Pretrained(Struct, frozen=True):
    """What the user allows."""

    wish: bool | None = None
    """True asks for encoders wherever they can read, False forbids them, and None leaves it to the plan."""
    named: tuple[Encoder, ...] = ()
    out_of_reach: frozenset[str] = frozenset()

    def choose(self, reads: Reads, default: str) -> str | None:
        """None if no encoder may be used."""
        name = next((encoder.name for encoder in self.named if encoder.reads == reads), default)
        return None if self.wish is False or name in self.out_of_reach else name

    def insists_on(self, reads: Reads) -> bool:
        return bool(self.wish) or any(encoder.reads == reads for encoder in self.named)


def decision_on(encoder: Encoder, asked: bool) -> Decision:
    reason = "as told" if asked else "its weights are fetched once, and nothing is sent; --no-pretrained forbids it"
    return Decision(f"pretrained for {encoder.reads}", str(encoder), reason)
