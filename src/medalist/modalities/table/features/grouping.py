"""The main table's columns that sort its rows into many groups."""

from medalist.features.linked.bags import Field, learn_field
from medalist.features.linked.routes import Route
from medalist.features.view import Source

FEWEST_GROUPS = 10


def grouping_fields(source: Source, most: int) -> list[Field]:
    """The finest first."""
    known = source.rows.main[: source.known_count]
    # Without the test rows, nothing can be known of the new groups that they form.
    new = source.folds.column if source.known_count == source.train_count else None
    levels = {name: known[name].n_unique() for name in source.schema.names("category") if name != new}
    names = [name for name, count in levels.items() if FEWEST_GROUPS <= count <= known[name].count() / 3]
    fields = [learn_field(Route(), name, source) for name in sorted(names, key=lambda name: -levels[name])[:most]]
    return [field for field in fields if not field.by_word]
