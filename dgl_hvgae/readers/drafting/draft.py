"""The description that a folder's tables suggest, and the reasons for it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from dgl_hvgae.errors import InputError, unknown
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.readers import read_source
from dgl_hvgae.readers.drafting.edges import ROLES, Wanted, draft_edges, is_edge_table, locate
from dgl_hvgae.readers.drafting.entries import DraftedEntry
from dgl_hvgae.readers.drafting.folder import read_folder
from dgl_hvgae.readers.drafting.keys import match_tables
from dgl_hvgae.readers.drafting.leaks import computed_columns
from dgl_hvgae.readers.drafting.nodes import draft_nodes
from dgl_hvgae.readers.drafting.profile import Entry, Profile


@dataclass
class Draft:
    """A description laid out like graph.yaml, whose tables are `Path`s, and a paragraph of `guesses` for each table."""

    description: Entry = field(default_factory=dict)
    guesses: list[str] = field(default_factory=list)

    def as_yaml(self, base: Path) -> str:
        """The text of a graph.yaml in the folder `base`."""

        def relative(value: object) -> object:
            if isinstance(value, dict):
                return {key: relative(member) for key, member in value.items()}
            if isinstance(value, Path):
                return Path(os.path.relpath(value.parent.resolve() / value.name, base.resolve())).as_posix()
            return [relative(member) for member in value] if isinstance(value, list) else value

        described = relative(self.description)
        return yaml.safe_dump(described, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)

    def read(self) -> Dataset:
        return read_source(self.description)


def draft_description(folder: Path, source: str | None = None, target: str | None = None) -> Draft:
    """The draft for a folder. `source` and `target` name the columns of the links that are to be predicted."""
    draft = Draft()
    profiles = read_folder(folder, draft.guesses)
    match_tables([profile for profile in profiles if not is_edge_table(profile)], _wanted(profiles, source, target))
    wanted = _wanted(profiles, source, target)
    if (source or target) and not wanted:
        raise _not_found(profiles, source, target)
    drafted = {
        profile: draft_edges(profile, wanted.get(profile, (None, None)))
        for profile in profiles
        if profile.node_type is None or profile in wanted
    }
    edges = _without_joined_tables(profiles, [entry for entry in drafted.values() if entry], draft.guesses)
    nodes = [_nodes(profile, edges) for profile in profiles if profile.node_type is not None]
    if not edges and not any("links" in entry.keys for entry in nodes):
        raise InputError(
            f"{folder}: no two columns look like the ends of links. Name them with --source and --target, among: "
            f"{', '.join(_all_columns(profiles))}."
        )
    draft.guesses += [entry.explanation() for entry in (*nodes, *edges)]
    draft.guesses += [
        f"{profile.label}: not used; it lists no new type of node, and no pairs of nodes."
        for profile, entry in drafted.items()
        if entry is None and profile.node_type is None
    ]
    draft.guesses += _allow_unlisted_ids(nodes, edges)
    targets = [entry.keys["relation"] for entry in edges if entry.profile in wanted]
    sections = {
        "nodes": {entry.profile.node_type: entry.profile.locations[0] | entry.keys for entry in nodes},
        "edges": [location | entry.keys for entry in edges for location in entry.profile.locations],
        "targets": targets if all(isinstance(name, str) for name in targets) else [],
    }
    draft.description = {key: section for key, section in sections.items() if section}
    return draft


def _wanted(profiles: Sequence[Profile], source: str | None, target: str | None) -> dict[Profile, Wanted]:
    """The tables that have the named columns. Only if none has them all may one be reached through another table."""
    found, direct = {}, {}
    for profile in profiles:
        wanted = (locate(profile, source) if source else None, locate(profile, target) if target else None)
        places = [place for place in wanted if place]
        is_node_key = len(places) == 1 and profile.is_id_of_rows(places[0].column)
        if len({place.column for place in places}) == bool(source) + bool(target) and not is_node_key:
            if not any(place.through for place in places):
                direct[profile] = wanted
            if not all(place.through for place in places):
                found[profile] = wanted
    return (direct or found) if source or target else {}


def _not_found(profiles: Sequence[Profile], source: str | None, target: str | None) -> InputError:
    for name in filter(None, (source, target)):
        if not any(locate(profile, name) for profile in profiles):
            return unknown("column", name, _all_columns(profiles))
    named = " and ".join(repr(name) for name in (source, target) if name)
    return InputError(f"No table pairs {named}. Name two different columns of one table, or of two that an id joins.")


def _all_columns(profiles: Sequence[Profile]) -> list[str]:
    return list(dict.fromkeys(name for profile in profiles for name in profile.columns))


def _without_joined_tables(
    profiles: Sequence[Profile], edges: list[DraftedEntry], guesses: list[str]
) -> list[DraftedEntry]:
    """Leave out the tables that a lookup goes through, whose links would give the joined ones away."""
    lookups = [entry.keys[role]["lookup"] for entry in edges for role in ROLES if "lookup" in entry.keys.get(role, ())]
    joined = [
        profile for profile in profiles if any(profile.locations[0].items() <= lookup.items() for lookup in lookups)
    ]
    for profile in joined:
        profile.node_type = None
        guesses.append(f"{profile.label}: used only to join other tables, since its links would give theirs away.")
    kept = []
    for entry in edges:
        if any(table in joined for reference in entry.references.values() for table in reference.tables):
            guesses.append(f"{entry.profile.label}: not used; it refers to a table that is only joined.")
        else:
            kept.append(entry)
    for profile in profiles:
        profile.references = {
            name: found for name, found in profile.references.items() if found.tables[0] not in joined
        }
    return kept


def _nodes(profile: Profile, edges: Sequence[DraftedEntry]) -> DraftedEntry:
    is_both_ends = any(
        isinstance(entry.keys.get("relation"), dict)
        and sum(profile in reference.tables for reference in entry.references.values()) == len(ROLES)
        for entry in edges
    )
    taken = [name for entry in edges if entry.profile is profile for name in entry.used]
    return draft_nodes(profile, is_both_ends, taken, computed_columns(profile, edges))


def _allow_unlisted_ids(nodes: Sequence[DraftedEntry], edges: Sequence[DraftedEntry]) -> list[str]:
    """Set `unknown_ids: add` for the types whose tables lack ids that links name, and say so."""
    listings, lines = {entry.profile: entry for entry in nodes}, []
    for entry in (*nodes, *edges):
        for name, reference in entry.references.items():
            if reference.share < 1:
                listings[reference.tables[0]].keys["unknown_ids"] = "add"
                lines.append(
                    f"{entry.profile.label}: {1 - reference.share:.1%} of the ids in {name!r} are not in "
                    f"{reference.tables[0].label}, and become nodes without attributes."
                )
    return lines
