"""Skip-gram vectors that are the same on every run."""

import numpy as np


def learn_vectors(
    sentences: list[np.ndarray], size: int, dimensions: int, window: int, epochs: int, seed: int
) -> np.ndarray:
    """(size, dimensions), centred, for tokens numbered below `size`. One that never occurs gets zeros."""
    vectors = np.zeros((size, dimensions), np.float32)
    # Integers as words need no hashing, which Python salts for strings.
    texts = [sentence.tolist() for sentence in sentences if len(sentence) > 1]
    if not texts:
        return vectors
    from gensim.models import Word2Vec  # Its import takes about a second.

    model = Word2Vec(
        texts, vector_size=dimensions, window=window, epochs=epochs, sg=1, min_count=1, workers=1, seed=seed % 2**32
    )
    vectors[model.wv.index_to_key] = model.wv.vectors - model.wv.vectors.mean(0)
    return vectors
