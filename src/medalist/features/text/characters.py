"""N-grams of characters."""

from medalist.features.text import cleaning, ngram_view, ngrams, tokens

Settings, State, View = cleaning.Settings, ngram_view.State, ngrams.Ngrams
_VIEW = ngram_view.NgramView(tokens.characters, ngrams.Shape(longest=7, longest_listed=5))
build, transform = _VIEW.build, _VIEW.transform
