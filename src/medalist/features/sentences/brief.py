"""The sentence view for a short budget: shorter fields, smaller vectors, less pretraining."""

from medalist.features.sentences import building, view

Settings, State, View = building.Settings, building.State, view.Sentences
_VIEW = building.SentenceView({"longest_field": 24, "dimensions": 48, "window": 5, "most_pretrained_tokens": 1_200_000})
build, transform = _VIEW.build, _VIEW.transform
