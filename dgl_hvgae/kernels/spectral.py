"""The two parts of a spectral filter for chosen pairs: its leading directions, and one exact step."""

from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, run_strided
from dgl_hvgae.kernels.inverted_file import Lists, dot
from dgl_hvgae.kernels.scratch import zeroed
from dgl_hvgae.kernels.simd import fetch

SPREAD_LINKS = 16_000  # that a query follows from its targets to their sources; an even sample stands for more
PULLED_LINKS = 512  # the same for one candidate
FEWEST_SPREAD = 16  # from one target


class Spectrum(NamedTuple):
    """A relation's matrix X by columns, with the scales and the responses of `models.spectral`."""

    indptr: Ints
    sources: Ints
    source_scales: Floats  # (sources,) 1 / degree
    target_scales: Floats  # (targets, 3): the signal's weight in a step, the same in the vectors, and the score's
    responses: Floats  # (2, rank): the filter, and what one step leaves of it
    slope: Floats  # (1,) the weight of the step


class QueryLinks(NamedTuple):
    """Query i has the links of row `rows[i]` of a CSR matrix."""

    indptr: Ints
    targets: Ints
    rows: Ints


@kernel(inline="always")
def _links_of(links: QueryLinks, query: int) -> Ints:
    return links.targets[links.indptr[links.rows[query]] : links.indptr[links.rows[query] + 1]]


@kernel(fastmath=True)
def _project(spectrum: Spectrum, lists: Lists, links: QueryLinks, out: Floats, first: int, stride: int) -> None:
    for row in range(first, len(out), stride):
        for target in _links_of(links, row):
            place = lists.places[target]
            scale = lists.scales[place] * spectrum.target_scales[target, 1]
            for column in range(out.shape[1]):
                out[row, column] += scale * np.float32(lists.codes[place, column])


def project(spectrum: Spectrum, lists: Lists, links: QueryLinks) -> Floats:
    """(queries, rank): each query's links along the leading directions."""
    out = np.zeros((len(links.rows), lists.codes.shape[1]), np.float32)
    run_strided(_project, spectrum, lists, links, out, rows=len(out))
    return out


@kernel(fastmath=True, error_model="numpy")
def _spread(spectrum: Spectrum, links: Ints, sums: Floats, is_clearing: bool) -> None:
    most = max(SPREAD_LINKS // max(len(links), 1), FEWEST_SPREAD)
    for target in links:
        first, last = spectrum.indptr[target], spectrum.indptr[target + 1]
        stride = 1 + max(last - first - 1, 0) // most
        signal = spectrum.target_scales[target, 0] * np.float32(stride)
        for link in range(np.uint64(first), np.uint64(last), np.uint64(stride)):
            source = spectrum.sources[link]
            sums[source] = np.float32(0) if is_clearing else sums[source] + signal * spectrum.source_scales[source]


@kernel(fastmath=True, error_model="numpy")
def _measure(
    spectrum: Spectrum,
    lists: Lists,
    projected: Floats,
    links: QueryLinks,
    asked_at: Ints,
    asked: Ints,
    out: Floats,
    scratch: Floats,
    first: int,
    stride: int,
) -> None:
    sums = scratch[first]
    for row in range(first, len(projected), stride):
        linked = _links_of(links, row)
        whole, rest = projected[row] * spectrum.responses[0], projected[row] * spectrum.responses[1]
        _spread(spectrum, linked, sums, np.bool_(False))
        for target in asked[asked_at[row] : asked_at[row + 1]]:
            fetch(spectrum.sources, spectrum.indptr[target])
            fetch(spectrum.target_scales, 3 * np.int64(target))
            fetch(lists.scales, lists.places[target])
            for column in range(0, len(whole), 64):
                fetch(lists.codes, np.int64(lists.places[target]) * len(whole) + column)
        for pair in range(asked_at[row], asked_at[row + 1]):
            target, step = asked[pair], np.float32(0)
            start, stop, place = spectrum.indptr[target], spectrum.indptr[target + 1], lists.places[target]
            every = 1 + max(stop - start - 1, 0) // PULLED_LINKS
            for link in range(np.uint64(start), np.uint64(stop), np.uint64(every)):
                step += sums[spectrum.sources[link]]
            step *= every * spectrum.target_scales[target, 2] * spectrum.slope[0]
            out[pair, 0] = lists.scales[place] * dot(lists.codes, place, whole)
            out[pair, 1], out[pair, 2] = step, step + lists.scales[place] * dot(lists.codes, place, rest)
        _spread(spectrum, linked, sums, np.bool_(True))


def measure(
    spectrum: Spectrum, lists: Lists, projected: Floats, links: QueryLinks, asked_at: Ints, asked: Ints
) -> Floats:
    """(pairs, 3): the filter on the leading directions alone, one step alone, and the whole filter."""
    out, asked = np.empty((len(asked), 3), np.float32), asked.astype(np.int32, copy=False)
    with zeroed(len(spectrum.source_scales)) as scratch:
        run_strided(_measure, spectrum, lists, projected, links, asked_at, asked, out, scratch, rows=len(projected))
    return out


@kernel(fastmath=True, inline="always")
def _asinh(value: np.float32) -> np.float32:
    """Several times quicker than the C library's."""
    return np.copysign(np.log(abs(value) + np.sqrt(value * value + np.float32(1))), value)


@kernel(fastmath=True, error_model="numpy")
def _features(scores: Floats, at: Ints, best: Floats, scales: Floats, out: Floats, first: int, stride: int) -> None:
    parts = scores.shape[1]
    for row in range(first, len(best), stride):
        top = max(best[row], scales[2])
        log_top = np.log(top)
        for pair in range(at[row], at[row + 1]):
            out[pair, -1] = log_top
            for part in range(parts):
                out[pair, part] = _asinh(scores[pair, part] * scales[0] / top)
                out[pair, parts + part] = _asinh(scores[pair, part] * scales[1])


def spectral_features(scores: Floats, asked_at: Ints, best: Floats, stretch: float, faintest: float) -> Floats:
    """For the `measure` s of each pair: asinh(`stretch` s / best), asinh(s / `faintest`), and the log of the best."""
    out = np.empty((len(scores), 2 * scores.shape[1] + 1), np.float32)
    scales = np.array([stretch, 1 / faintest, faintest / 100], np.float32)
    run_strided(_features, scores, asked_at, best, scales, out, rows=len(best))
    return out
