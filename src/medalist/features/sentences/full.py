"""The sentence view for a long budget."""

from medalist.features.sentences import building, view

Settings, State, View = building.Settings, building.State, view.Sentences
_VIEW = building.SentenceView()
build, transform = _VIEW.build, _VIEW.transform
