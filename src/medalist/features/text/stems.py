"""N-grams of the lower-cased beginnings of words."""

from medalist.features.text import cleaning, ngram_view, ngrams, tokens

Settings, State, View = cleaning.Settings, ngram_view.State, ngrams.Ngrams
_VIEW = ngram_view.NgramView(tokens.stems, ngrams.Shape(longest=3, longest_listed=3), {"lowercase": True})
build, transform = _VIEW.build, _VIEW.transform
