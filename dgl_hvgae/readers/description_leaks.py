"""Descriptions that tell one fact twice, so that a held-out link could be read from the other telling."""

from dgl_hvgae.readers.description import Description, TableEntry
from dgl_hvgae.readers.table import column_key


def refuse_leaks(description: Description) -> None:
    described = [(edge, edge.ends) for edge in description.edges if edge.ends]
    direct = {
        _pair(edge.table, source.column, target.column)
        for edge, (source, target) in described
        if not (source.lookup or target.lookup)
    }
    attributes = {
        _pair(node.table, node.id, attribute.column)
        for node in description.nodes.values()
        for attribute in node.attributes
        if column_key(attribute.column) != column_key(node.id)
    }
    for edge, (source, target) in described:
        name, pair = edge.relation or edge.relation_column, _pair(edge.table, source.column, target.column)
        if pair in attributes:
            edge.setting.fail(
                f"the column of the relation {name!r} is also an attribute, which would give its held-out "
                f"links away. Use it as one or the other."
            )
        steps = {_pair(end.lookup.table, end.lookup.key, end.lookup.column) for end in (source, target) if end.lookup}
        if steps and steps | {pair} <= direct | attributes:
            edge.setting.fail(
                f"the relation {name!r} joins others that are in the graph too, and they would give its "
                f"held-out links away. Remove one of those."
            )


def _pair(table: TableEntry, one: str, other: str) -> object:
    return table.identity, frozenset((column_key(one), column_key(other)))
