"""Words, and pairs of words that have one between them."""

from medalist.features.text import cleaning, ngram_view, ngrams, tokens

Settings, State, View = cleaning.Settings, ngram_view.State, ngrams.Ngrams
_VIEW = ngram_view.NgramView(tokens.alternate_words, ngrams.Shape(longest=2, longest_listed=2))
build, transform = _VIEW.build, _VIEW.transform
