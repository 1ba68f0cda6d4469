"""N-grams of words cut down to their endings, which keeps the grammar and loses the subject."""

from functools import partial

from medalist.features.text import ngram_view, ngrams, tokens

State, View = ngram_view.State, ngrams.Ngrams
_VIEW = ngram_view.NgramView(partial(tokens.words, ending=2), ngrams.Shape(longest=4, longest_listed=4))
build, transform = _VIEW.build, _VIEW.transform
