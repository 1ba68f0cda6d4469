"""Lower-cased words, without punctuation and stop words."""

from medalist.features.text import cleaning, ngram_view, ngrams, tokens

Settings, State, View = cleaning.Settings, ngram_view.State, ngrams.Ngrams
_VIEW = ngram_view.NgramView(
    tokens.words,
    ngrams.Shape(longest=1, longest_listed=1),
    {"lowercase": True, "strip_punctuation": True, "stop_words": True},
)
build, transform = _VIEW.build, _VIEW.transform
