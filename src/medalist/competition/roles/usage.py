"""The decisions that say which parts of a download are used, and which are not."""

from medalist.competition.attachments.index import files_by_kind
from medalist.competition.columns.rows import unread_files
from medalist.competition.links.sides import Sides
from medalist.competition.roles.contents import Contents
from medalist.competition.roles.unread import Unread, estimated_size, unread_decisions
from medalist.competition.schema import Link, Schema
from medalist.decision import Decision
from medalist.files.names import listing


def unused_share_decisions(contents: Contents, schema: Schema, sides: Sides) -> list[Decision]:
    linked = {link.table for link in schema.links}
    unread, used = unread_files(contents, schema.columns), [str(file.path) for file in contents.used_files]
    for name, versions in sides.sources.items():
        paths = [str(file.path) for source in versions for file in source.files]
        if name in linked:
            used += paths
        elif name not in sides.refused:
            unread = [*unread, Unread(f"the table {name}", paths, own_rows=False)]
    if not unread:
        return []
    kinds, by_kind = {column.kind for column in schema.columns}, files_by_kind(contents.attachments)
    attached = [str(file.path) for kind, files in by_kind.items() if kind in kinds for file in files]
    return unread_decisions(unread, estimated_size(used) + estimated_size(attached), len(contents.train.frame))


def side_decisions(links: tuple[Link, ...], sides: Sides) -> list[Decision]:
    linked = dict.fromkeys(link.table for link in links)
    unlinked = [name for name in sides.frames if name not in linked]
    return [
        *map(_link_decision, links),
        *sides.decisions,
        *(decision for name in linked for decision in sides.odd_rows[name]),
        *(
            Decision("not used", name, sides.refused.get(name, "no key links it to the other tables"))
            for name in unlinked
        ),
    ]


def _link_decision(link: Link) -> Decision:
    ends = f"{link.table} ({listing(link.columns)}) to {link.to_table} ({listing(link.to_columns)})"
    how = "summarised" if link.many else "joined"
    how += f" and read as a signal, in the order of {link.order or 'the file'}" * bool(link.channels)
    return Decision("link", ends, f"{link.reason}; {how}, covering {link.coverage:.0%} of the rows")
