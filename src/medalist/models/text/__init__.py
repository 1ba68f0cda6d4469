"""Models that read text."""

from medalist.models.family import Family

NGRAM_VIEWS = ("words", "characters", "stems", "skeletons", "skips", "content-words")

FAMILIES = (
    Family(
        name="naive-bayes",
        views=NGRAM_VIEWS,
        module="medalist.models.text.naive_bayes",
        runtime="trees",
        joint=False,
        needs=("numba",),
        about="Naive Bayes that learns how far to trust each kind of n-gram",
    ),
    Family(
        name="linear",
        views=NGRAM_VIEWS,
        module="medalist.models.text.linear",
        runtime="trees",
        joint=True,
        needs=("numba",),
        about="SVM or ridge regression on n-grams, plain or weighted by naive Bayes",
    ),
    Family(
        name="language-model",
        views=NGRAM_VIEWS,
        module="medalist.models.text.language_model",
        runtime="trees",
        joint=False,
        needs=("numba",),
        about="A Kneser-Ney language model for each class",
    ),
    Family(
        name="ngram-network",
        views=NGRAM_VIEWS,
        module="medalist.models.text.network",
        runtime="trees",
        joint=True,
        needs=("numba",),
        about="One hidden layer on sparse n-grams",
    ),
    Family(
        name="bag",
        views=("content-words",),
        module="medalist.models.text.bag",
        runtime="torch",
        joint=True,
        needs=("numba", "torch"),
        about="The classic baseline: averaged word embeddings and a small dense layer",
    ),
    Family(
        name="frozen-encoder",
        views=("embeddings",),
        module="medalist.models.text.frozen_encoder",
        runtime="torch",
        joint=True,
        needs=("torch", "transformers"),
        about="A small network on a pretrained encoder's embeddings (with --pretrained)",
    ),
    Family(
        name="tuned-encoder",
        views=("raw-text",),
        module="medalist.models.text.tuned_encoder",
        runtime="torch",
        joint=True,
        needs=("torch", "transformers"),
        about="A pretrained encoder, fine-tuned (with --pretrained)",
    ),
)
