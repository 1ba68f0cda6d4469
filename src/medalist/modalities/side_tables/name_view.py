"""The `names` view: each row's names from all side tables, in the form that the sparse text models read."""

import numpy as np
from msgspec import Struct, convert
from scipy import sparse

from medalist.competition.schema import Rows
from medalist.features.linked.bags import Field, read_bag, side_fields
from medalist.features.memory import one_pass
from medalist.features.view import Built, Source
from medalist.modalities.text.views import ngrams
from medalist.modalities.text.views.tokens import Tokens

View = ngrams.Ngrams


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    most_names: int = 200
    """Of one row in one column; the commonest are kept."""


class State(Struct, frozen=True):
    settings: Settings
    fields: list[Field]
    vocabulary: ngrams.Vocabulary


def build(source: Source) -> Built[State, View]:
    with one_pass():
        settings, fields = convert(source.settings, Settings), side_fields(source)
        tokens = _tokens(fields, source.rows, settings)
    vocabulary, view = ngrams.learn(tokens, source.known_count, ngrams.NgramShape(longest=1, longest_listed=1))
    return Built(State(settings, fields, vocabulary), view)


def transform(state: State, rows: Rows) -> View:
    return ngrams.look_up(_tokens(state.fields, rows, state.settings), state.vocabulary)


def _tokens(fields: list[Field], rows: Rows, settings: Settings) -> Tokens:
    # Every row holds the first symbol, so that none is empty.
    pieces = [sparse.csr_array(np.ones((len(rows.main), 1), np.float32))]
    for field in fields:
        members, present = read_bag(field, rows)
        places = np.arange(present.nnz) - np.repeat(present.indptr[:-1], np.diff(present.indptr))
        present = present.copy()
        present.data[places >= settings.most_names] = 0
        present.eliminate_zeros()
        pieces.append(present[members.group])
    held = sparse.hstack(pieces, format="csr")
    return Tokens(held.indices.astype(np.uint32), held.indptr.astype(np.int64))
