"""The plan for each column of drawings: that of pictures, and a network along the pen's path."""

from msgspec import structs

from medalist.decision import Decision
from medalist.files.names import listing
from medalist.modalities.pictures.recipes import column_offers
from medalist.modalities.table.recipes import MANY_CLASSES, TABLE_KINDS
from medalist.training.recipe import LARGE_ROWS, Offer, Situation

MOST_UNUSED_COLUMNS = 2
ALONE_REASON = (
    "so few columns add little to many drawings of many classes, and trying them takes the networks' time and "
    "memory; name a table's model in --models to add it"
)


def offers(situation: Situation) -> list[Offer]:
    found = column_offers(situation, ("strokes",), "strokes", "stroke-summary", {"sequence": 0.5})
    schema, plain = situation.schema, situation.schema.names(*TABLE_KINDS)
    is_large = situation.train_count > LARGE_ROWS and min(situation.task.class_counts) >= MANY_CLASSES
    has_more = len(schema.special) > 1 or schema.side_columns or schema.names("text")
    if not (is_large and 0 < len(plain) <= MOST_UNUSED_COLUMNS) or has_more:
        return found
    decision = Decision("columns not learned from", listing(plain), ALONE_REASON)
    return [structs.replace(offer, others_keep=0, decisions=(decision,)) for offer in found]
