"""Skip-gram vectors with negative sampling (Mikolov et al., 2013), the same on every run."""

import numpy as np

from medalist.compiled import compiled

NEGATIVES = 5
FIRST_RATE, LAST_RATE = 0.025, 0.0001
COMMON_SHARE = 1e-3
"""Tokens that make up more of the text than this are thinned out."""
NOISE_POWER = 0.75
NOISE_DRAWS = 1 << 20


def learn_vectors(
    sentences: list[np.ndarray], size: int, dimensions: int, window: int, epochs: int, seed: int
) -> np.ndarray:
    """(size, dimensions), centred, for tokens numbered below `size`. One that never occurs gets zeros."""
    sentences = [sentence for sentence in sentences if len(sentence) > 1]
    if not sentences:
        return np.zeros((size, dimensions), np.float32)
    tokens = np.concatenate(sentences).astype(np.int32)
    owners = np.repeat(np.arange(len(sentences), dtype=np.int32), [len(sentence) for sentence in sentences])
    counts, random = np.bincount(tokens, minlength=size), np.random.default_rng(seed)
    rarity = COMMON_SHARE * len(tokens) / counts[tokens]
    noise_odds = counts**NOISE_POWER
    noise = random.choice(size, min(NOISE_DRAWS, 64 * len(tokens)), p=noise_odds / noise_odds.sum()).astype(np.int32)
    vectors = random.uniform(-1 / dimensions, 1 / dimensions, (size, dimensions)).astype(np.float32)
    outputs, rates = np.zeros_like(vectors), np.linspace(FIRST_RATE, LAST_RATE, epochs + 1)
    for epoch in range(epochs):
        kept = random.random(len(tokens)) < np.sqrt(rarity) + rarity
        reaches = random.integers(1, window + 1, kept.sum(), np.int32)
        drawn = np.roll(noise, random.integers(len(noise)))
        _train_epoch(vectors, outputs, tokens[kept], owners[kept], reaches, drawn, rates[epoch], rates[epoch + 1])
    return np.where(counts[:, None] > 0, vectors - vectors[counts > 0].mean(0), np.float32(0))


@compiled(nogil=True, fastmath=True, error_model="numpy")
def _train_epoch(
    vectors: np.ndarray,
    outputs: np.ndarray,
    tokens: np.ndarray,
    owners: np.ndarray,
    reaches: np.ndarray,
    noise: np.ndarray,
    first_rate: float,
    last_rate: float,
) -> None:
    """Each token within reach of another in its sentence learns to tell that one from tokens drawn from `noise`."""
    dimensions, drawn = vectors.shape[1], 0
    change = np.empty(dimensions, np.float32)
    for centre in range(len(tokens)):
        rate = first_rate + (last_rate - first_rate) * centre / len(tokens)
        for near in range(max(centre - reaches[centre], 0), min(centre + reaches[centre] + 1, len(tokens))):
            if near == centre or owners[near] != owners[centre]:
                continue
            vector = vectors[tokens[near]]
            change[:] = 0
            for attempt in range(NEGATIVES + 1):
                token = tokens[centre]
                if attempt:
                    drawn = drawn + 1 if drawn + 1 < len(noise) else 0
                    if noise[drawn] == token:
                        continue
                    token = noise[drawn]
                output, margin = outputs[token], np.float32(0)
                for axis in range(dimensions):
                    margin += vector[axis] * output[axis]
                step = np.float32(rate * ((attempt == 0) - 1 / (1 + np.exp(-np.maximum(margin, -20.0)))))
                for axis in range(dimensions):
                    change[axis] += step * output[axis]
                for axis in range(dimensions):
                    output[axis] += step * vector[axis]
            for axis in range(dimensions):
                vector[axis] += change[axis]
