"""Rows that are copies of one another."""

import numpy as np

from medalist.competition.reading import Competition
from medalist.validation.dealing import codes_by_appearance


def row_hashes(competition: Competition) -> np.ndarray:
    """Equal for rows with equal features."""
    main, schema = competition.rows.main, competition.schema
    keys = {name for link in schema.links if link.many and link.host == schema.main_table for name in link.host_columns}
    arrays = [column.name for column in schema.columns if column.shape]
    names = [column.name for column in schema.columns if column.kind not in {"id", "ignored"} or column.name in keys]
    names = [name for name in names if name not in arrays]
    hashes = main.select(names).hash_rows().to_numpy() if names else np.zeros(len(main), np.uint64)
    for name in arrays:
        hashes = hashes ^ np.array([hash(array.tobytes()) for array in main[name].to_numpy()]).view(np.uint64)
    return hashes


def duplicate_groups(competition: Competition) -> np.ndarray | None:
    """Codes that are equal for training rows with equal features, unless test repeats train's rows as often."""
    hashes, count = row_hashes(competition), competition.train_count
    groups = codes_by_appearance(hashes[:count])
    sizes = np.bincount(groups)
    repeated = np.mean(sizes[groups] > 1)
    if competition.has_real_test:
        mirrors_test = np.isin(hashes[count:], hashes[:count]).mean() <= 0.5 * repeated
    else:
        # In a table of a few small categories, equal rows are chance and not copies.
        mirrors_test = len(sizes) > 0.2 * count
    return groups if repeated and mirrors_test and len(sizes) >= 10 else None
