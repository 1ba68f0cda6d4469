"""The models that learn from any frozen encoder's vectors."""

from medalist.training.family import NETWORK, Family

MOST_KERNEL_ROWS, KERNEL_BYTES_A_PAIR = 8000, 12


def head_families(view: str) -> list[Family]:
    """For a view that is an `Embedding`."""
    return [
        Family(
            name="frozen-kernel",
            views=(view,),
            module=f"{__package__}.kernel_head",
            about="Kernel ridge regression on a pretrained encoder's vectors",
            # It then takes its turn where the encoder runs, and its view is made before other networks start.
            runtime="torch",
            gpu=True,
            memory=lambda situation, view: KERNEL_BYTES_A_PAIR * min(situation.train_count, MOST_KERNEL_ROWS) ** 2,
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
