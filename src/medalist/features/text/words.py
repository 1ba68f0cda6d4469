"""N-grams of words and punctuation marks."""

from medalist.features.text import cleaning, ngram_view, ngrams, tokens

Settings, State, View = cleaning.Settings, ngram_view.State, ngrams.Ngrams
_VIEW = ngram_view.NgramView(tokens.words, ngrams.Shape(longest=3, longest_listed=3))
build, transform = _VIEW.build, _VIEW.transform
