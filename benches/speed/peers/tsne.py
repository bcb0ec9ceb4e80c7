"""Times openTSNE with its defaults: `python tsne.py DATA MAP`.

DATA holds rows of little-endian 32-bit floats, and MAP our two for each row. Prints the seconds, and the divergence of
openTSNE's map and of ours. Both are summed over all pairs, against the same affinities of the exact neighbours.
"""

import sys
import time

import numpy as np
import openTSNE  # type: ignore[import-not-found, import-untyped, unused-ignore]
from numpy.typing import NDArray


def main() -> None:
    ours = np.fromfile(sys.argv[2], "<f4").reshape(-1, 2).astype(np.float64)
    rows = np.fromfile(sys.argv[1], "<f4").reshape(len(ours), -1)
    start = time.perf_counter()
    theirs = np.asarray(openTSNE.TSNE(n_jobs=1, random_state=0).fit(rows))
    seconds = time.perf_counter() - start
    pairs = openTSNE.affinity.PerplexityBasedNN(rows, perplexity=30, method="exact").P.tocoo()

    def divergence(points: NDArray[np.float64]) -> float:
        total = sum((1 / (1 + ((points - point) ** 2).sum(1))).sum() - 1 for point in points)
        squares = ((points[pairs.row] - points[pairs.col]) ** 2).sum(1)
        return float((pairs.data * np.log(pairs.data * total * (1 + squares))).sum())

    print([seconds, divergence(theirs), divergence(ours)])


if __name__ == "__main__":
    main()
