"""Datasets of format 1, brought up to the current format as they are opened."""

from dataclasses import replace

from dgl_hvgae.graph.copies import is_mirrored
from dgl_hvgae.graph.dataset import Copy, Dataset
from dgl_hvgae.graph.links import Part

MERGED_ROWS = (
    "This dataset was saved in format 1, which kept one summed weight for each pair, so a training link's weight may "
    "include later rows. Preprocess the tables again to keep each row's time."
)


def dataset_from_format_1(data: Dataset) -> Dataset:
    """Every link keeps its side and its weight, and counts as one event at its first time.

    Format 1 stored neither the cut-offs of a split by time nor which way a copy within one type points.
    """
    split = data.split
    assert split is not None
    copies = tuple(Copy(target, other, is_mirrored(data, target, other)) for target, other, _ in split.copies)
    split = replace(split, copies=copies)
    if split.config.kind != "time":
        return replace(data, split=split)
    times = {relation: time for relation in split.targets if (time := data.links[relation].time) is not None}
    validation_start, test_start = (
        min(float(time[split.parts[relation] == part].min()) for relation, time in times.items())
        for part in (Part.VALIDATION, Part.TEST)
    )
    is_weighted = any(links.time is not None and links.weight is not None for links in data.links.values())
    return replace(
        data,
        split=replace(split, by_time=split.targets, cutoffs=(validation_start, test_start)),
        notes=(*data.notes, MERGED_ROWS) if is_weighted else data.notes,
    )
