"""The models that learn from any frozen encoder's vectors."""

from medalist.training.family import NETWORK, Family


def head_families(view: str) -> list[Family]:
    """For a view that is an `Embedding`."""
    return [
        Family(
            name="frozen-kernel",
            views=(view,),
            module=f"{__package__}.kernel_head",
            about="Kernel ridge regression on a pretrained encoder's vectors",
            # The process that made the vectors is then the one at hand.
            runtime="torch",
            joint=True,
            ranges={"gamma": (0.3, 1.0, 2.0)},
        ),
        Family(
            name="frozen-encoder",
            views=(view,),
            module=f"{__package__}.network_head",
            about="A small network on a pretrained encoder's vectors",
            **NETWORK,
        ),
    ]
