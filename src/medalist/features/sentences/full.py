"""The sentence view for a long budget."""

from medalist.features.sentences import building, view

State, View = building.State, view.Sentences
_VIEW = building.SentenceView()
build, transform = _VIEW.build, _VIEW.transform
