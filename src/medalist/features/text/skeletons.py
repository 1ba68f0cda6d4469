"""N-grams of short words and of longer ones' endings, which keep the grammar and lose the subject."""

from medalist.features.text import cleaning, ngram_view, ngrams, tokens

Settings, State, View = cleaning.Settings, ngram_view.State, ngrams.Ngrams
_VIEW = ngram_view.NgramView(tokens.skeletons, ngrams.Shape(longest=3, longest_listed=3))
build, transform = _VIEW.build, _VIEW.transform
