"""The mean word2vec vector of a row's names: for each side table, and for all of them read as one sentence."""

import numpy as np
from msgspec import Struct
from scipy import sparse

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.linked.bags import Field, read_bag, side_fields
from medalist.features.view import Source

DIMENSIONS = 12
WINDOW = 10
MOST_EPOCHS = 15
MOST_TRAINED_NAMES = 600_000


class NameSpace(Struct, frozen=True):
    fields: list[Field]
    vectors: list[np.ndarray]
    """For each field, (names, dimensions)."""


State = list[NameSpace]


def build(source: Source) -> tuple[State, list[Feature]]:
    fields = side_fields(source)
    choices = [[field] for field in fields if len(field.names) > 2 * DIMENSIONS] + [fields] * (len(fields) > 1)
    spaces = [_learn_space(chosen, source) for chosen in choices]
    state = [space for space in spaces if any(vectors.any() for vectors in space.vectors)]
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for space in state:
        bags = [read_bag(field, rows) for field in space.fields]
        means = [bag.mean_vectors(vectors)[bag.members.group] for bag, vectors in zip(bags, space.vectors, strict=True)]
        title = space.fields[0].title if len(bags) == 1 else "side tables"
        sources = tuple(dict.fromkeys(field.route.table for field in space.fields))
        axes = (sum(means[1:], means[0]) / len(means)).astype(np.float32).T
        features += [Feature(f"{title}: vector {at + 1}", sources, values) for at, values in enumerate(axes)]
    return features


def _learn_space(fields: list[Field], source: Source) -> NameSpace:
    from medalist.modalities.side_tables.word2vec import learn_vectors  # Most tables never need Numba.

    bags, random = [read_bag(field, source.rows) for field in fields], np.random.default_rng(source.seed)
    held = sum(int(bag.members.counts[bag.members.group[: source.known_count]].sum()) for bag in bags)
    sample = slice(0, source.known_count, 1 + held // MOST_TRAINED_NAMES)
    present = sparse.hstack([bag.of_rows(sample) for bag in bags], format="csr")
    # A row's names have no order, so any of them may fall in another's window.
    sentences = [random.permutation(names) for names in np.split(present.indices, present.indptr[1:-1])]
    epochs = int(np.clip(MOST_TRAINED_NAMES // max(present.nnz, 1), 1, MOST_EPOCHS))
    vectors = learn_vectors(sentences, present.shape[1], DIMENSIONS, WINDOW, epochs, source.seed)
    return NameSpace(fields, np.split(vectors, np.cumsum([len(field.names) for field in fields])[:-1]))
