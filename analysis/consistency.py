"""A judge's agreement with itself when the same pairs are shown in different arrangements.

Both measures take a table of P(answer a wins), with a row for each pair and a column for each arrangement. A
pair with a NaN is left out.
"""

import numpy as np
from numpy.typing import ArrayLike

from amicus.analysis.resamples import Floats


def fleiss_kappa(p_a: ArrayLike) -> float | None:
    """Fleiss' kappa on the winner, where exactly 1/2 is a tie. None if the winner never varies."""
    table = _complete(p_a)
    if table is None:
        return None
    arrangements = table.shape[1]
    votes = np.stack([side.sum(axis=1) for side in (table > 0.5, table < 0.5, table == 0.5)], axis=1)
    observed = (votes * (votes - 1)).sum(axis=1).mean() / (arrangements * (arrangements - 1))
    chance = ((votes.sum(axis=0) / table.size) ** 2).sum()
    return None if chance == 1 else float((observed - chance) / (1 - chance))


def icc(p_a: ArrayLike) -> float | None:
    """Shrout and Fleiss's ICC(2,1). None if the probability never varies.

    It is the absolute agreement of a single request, so a constant lean towards one position lowers it.
    """
    table = _complete(p_a)
    if table is None:
        return None
    n, k = table.shape
    table = table - table.mean()
    rows, columns = table.mean(axis=1, keepdims=True), table.mean(axis=0, keepdims=True)
    pairs = k * (rows**2).sum() / (n - 1)
    arrangements = n * (columns**2).sum() / (k - 1)
    error = ((table - rows - columns) ** 2).sum() / ((n - 1) * (k - 1))
    total = pairs + (k - 1) * error + k * (arrangements - error) / n
    return float((pairs - error) / total) if total > 1e-15 else None


def _complete(p_a: ArrayLike) -> Floats | None:
    """Returns the pairs that have every arrangement, or None without two pairs and two arrangements."""
    table = np.asarray(p_a, dtype=float)
    if table.size == 0:
        return None
    if table.ndim != 2:
        raise ValueError(f"p_a has shape {table.shape}; give a row per pair and a column per arrangement")
    table = table[~np.isnan(table).any(axis=1)]
    return table if min(table.shape) >= 2 else None
