"""An SVD of the TF-IDF of a row's names in each side table."""

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.linked.bags import Field, read_bag, side_fields
from medalist.features.view import Source
from medalist.modalities.side_tables.features.names import MOST_MARKED
from medalist.modalities.text.views.topics import Topics, fit_topics

State = list[tuple[Field, Topics]]


def build(source: Source) -> tuple[State, list[Feature]]:
    state = []
    for field in side_fields(source):
        # A mark for each name says all that there is to say of a short list.
        if (field.holders > 2).sum() > MOST_MARKED:
            members, present = read_bag(field, source.rows)
            state.append((field, fit_topics(present[: len(members.head(source.known_count).counts)], source.seed)))
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for field, topics in state:
        bag = read_bag(field, rows)
        features += bag.axes(field.title, field.sources, "topic", topics.project(bag.present))
    return features
