"""The plan of a sparse Cholesky factorisation: an order of the unknowns, cut into dense blocks called fronts.

A front is a run of unknowns that are eliminated together. Its border is the later unknowns that this touches.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from countfit.numerics.arrays import Array

# The numbers that a plan and its factor may hold: as many as a dense matrix of 10,000 rows.
MAX_DENSE = 10_000
MAX_ENTRIES = MAX_DENSE**2
# In multiplications: what Python spends on a front, and NumPy on each entry that a border scatters.
_CALLS, _SCATTER = 400_000, 80
# A front with fewer unknowns than this can share its calls with others.
_SMALL = 64


class TooDenseError(Exception):
    """The factor would hold more than MAX_ENTRIES numbers, or its band would be wider than MAX_DENSE."""


@dataclass(frozen=True, slots=True)
class Front:
    own: slice
    border: Array
    # Its columns of the factor, a row for each own unknown and then each of the border, in one flat array.
    panel: slice
    # Where each pair of its border lies in that array.
    pairs: Array

    def blocks(self, flat: Array) -> tuple[Array, Array]:
        width = self.own.stop - self.own.start
        panel = flat[self.panel].reshape(-1, width)
        return panel[:width], panel[width:]


class Plan:
    """For every matrix whose entries lie within a symmetric `pattern` that has its diagonal."""

    def __init__(self, pattern: Any) -> None:
        self.size = size = pattern.shape[0]
        drafts = _drafts(pattern)
        self.order = np.concatenate([each.own for each in drafts])
        self.places = np.argsort(self.order)
        borders = [np.sort(self.places[list(each.border)]) for each in drafts]
        widths, depths = np.array([len(each.own) for each in drafts]), np.array(list(map(len, borders)))
        ends, panel_ends = np.cumsum(widths), np.cumsum(widths * (widths + depths))
        self.n_entries = int(panel_ends[-1])
        # By place: its front, that front's width and end, and where its column meets the border's first row.
        self._front = np.repeat(np.arange(len(drafts)), widths)
        self._width, self._end = widths[self._front], ends[self._front]
        self._corner = (panel_ends - widths * depths - ends + widths)[self._front] + np.arange(size)
        self._keys = np.concatenate([front * size + border for front, border in enumerate(borders)])
        self._first_key = np.cumsum(depths) - depths
        self.fronts = [
            Front(
                slice(end - width, end),
                border,
                slice(panel_end - width * (width + len(border)), panel_end),
                self._locate(border[:, None], border),
            )
            for width, end, panel_end, border in zip(
                widths.tolist(), ends.tolist(), panel_ends.tolist(), borders, strict=True
            )
        ]

    def locate(self, rows: Array, columns: Array) -> Array:
        """Where entries of the pattern lie in the flat array, which holds the lower triangle."""
        return self._locate(self.places[rows], self.places[columns])

    def _locate(self, first: Array, second: Array) -> Array:
        low, high = np.minimum(first, second), np.maximum(first, second)
        rows = high - self._end[low]
        in_border = rows >= 0
        fronts = self._front[low[in_border]]
        rows[in_border] = np.searchsorted(self._keys, fronts * self.size + high[in_border]) - self._first_key[fronts]
        return self._corner[low] + rows * self._width[low]


@dataclass(slots=True)
class _Draft:
    own: list[int]
    border: set[int]

    def absorbs(self, other: "_Draft", n_border: int) -> bool:
        """Take in another front's unknowns, if one front with this much border is less work than the two."""
        apart = _work(len(self.own), len(self.border)) + _work(len(other.own), len(other.border))
        fewer, more = sorted((self.own, other.own), key=len)
        if len(more) >= _SMALL > len(fewer):
            apart -= _CALLS * (_SMALL - len(fewer)) // _SMALL
        if _work(len(more) + len(fewer), n_border) > apart:
            return False
        more += fewer
        self.own = more
        return True


def _work(n_own: int, n_border: int) -> int:
    n_rows = n_own + n_border
    return _CALLS + _SCATTER * n_rows**2 + (n_rows**3 - n_border**3) // 2


def _drafts(pattern: Any) -> list[_Draft]:
    """The cheaper of a sparse plan and a single front."""
    size = pattern.shape[0]
    whole = [_Draft(list(range(size)), set())]
    if size <= MAX_DENSE and (size <= 200 or pattern.nnz > size**2 / 8):
        return whole
    drafts = _sparse_drafts(pattern.tocsr(), min(size**2, MAX_ENTRIES))
    if drafts is None and size > MAX_DENSE:
        raise TooDenseError
    is_cheaper = drafts and sum(_work(len(each.own), len(each.border)) for each in drafts) < _work(size, 0)
    return drafts if drafts and is_cheaper else whole


def _sparse_drafts(pattern: Any, room: int) -> list[_Draft] | None:
    """Climb the elimination tree, joining each front to its parent or a sibling where that saves work."""
    size, order = pattern.shape[0], _fill_reducing_order(pattern)
    later = sparse.triu(pattern[order][:, order], 1, format="csr")
    starts, done = later.indptr.tolist(), []
    # By the first unknown of their border. Those with none wait until the end.
    waiting: dict[int, list[_Draft]] = {}
    for place in range(size + 1):
        children = waiting.pop(place, [])
        parent = _Draft([place], set(later.indices[starts[place] : starts[min(place + 1, size)]].tolist()))
        parent.border.update(*(child.border for child in children))
        parent.border.discard(place)
        apart: list[_Draft] = []
        for child in sorted(children, key=lambda child: -len(child.border)):
            if place < size and parent.absorbs(child, len(parent.border)):
                continue
            if apart and apart[-1].absorbs(child, len(border := apart[-1].border | child.border)):
                apart[-1].border = border
            else:
                apart.append(child)
        done += apart
        room -= sum((len(each.own) + len(each.border)) ** 2 - len(each.own) * len(each.border) for each in apart)
        if len(parent.border) ** 2 > room:
            return None
        waiting.setdefault(min(parent.border, default=size), []).append(parent)
    return [_Draft(order[each.own].tolist(), set(order[list(each.border)].tolist())) for each in done]


def _fill_reducing_order(pattern: Any) -> Array:
    """SuperLU's minimum degree, from an incomplete factorisation that drops everything and so costs nothing more."""
    # Small models should not wait for these imports.
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import spilu

    # An unknown that touches very many others would come last anyway, and slows the search.
    degrees = np.diff(pattern.indptr)
    is_hub = degrees > max(10 * np.sqrt(len(degrees)), degrees.min())
    others, hubs = np.flatnonzero(~is_hub), np.flatnonzero(is_hub)
    links = (pattern[others][:, others] != 0) + len(others) * sparse.eye_array(len(others))
    links = sparse.csc_array((links.data, links.indices.astype(np.intc), links.indptr.astype(np.intc)), links.shape)
    if len(others) > MAX_DENSE:
        # The search would take minutes over unknowns so tangled that no order keeps their links short.
        places, pairs = np.argsort(reverse_cuthill_mckee(links, symmetric_mode=True)), links.tocoo()
        if (places[pairs.row] - places[pairs.col]).max() > MAX_DENSE:
            raise TooDenseError
    options = {"SymmetricMode": True}
    found = spilu(links, drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
    return np.append(others[np.argsort(found.perm_c)], hubs)
