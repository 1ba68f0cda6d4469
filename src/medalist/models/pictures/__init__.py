"""Models of images and drawings."""

from medalist.models.family import Family


def _family(name: str, about: str, views: tuple[str, ...] = ("images", "strokes"), *needs: str) -> Family:
    return Family(name, views, f"{__name__}.{name}", runtime="torch", joint=True, needs=("torch", *needs), about=about)


FAMILIES = (
    _family("cnn", "A residual convolutional network, sized to the time it has"),
    _family("sequence", "1-D convolutions along the path of the pen", ("strokes",)),
    _family("hog", "A least-squares SVM on histograms of oriented gradients"),
    _family("mlp", "The classic baseline: two hidden layers of 1,000 on raw pixels"),
    _family("lenet", "The classic baseline: two 5x5 convolutions and 500 units, on 28 px"),
    _family(
        "backbone", "A pretrained timm network, fine-tuned or frozen (--pretrained)", ("images", "strokes"), "timm"
    ),
)
