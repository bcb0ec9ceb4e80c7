"""Times scikit-learn's PCA solvers on one thread, for benches/train.rs.

    python pca_peer.py FILE WIDTH COMPONENTS

FILE holds rows of little-endian 32-bit floats. Prints the seconds, last variance and name of the fastest solver.
"""

import os
import sys
import time

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA  # type: ignore[import-not-found, import-untyped, unused-ignore]


def best_time(rows: NDArray[np.float32], components: int, solver: str) -> tuple[float, float, str]:
    """The least time of ten fits, or of those that begin within a second."""
    times: list[float] = []
    while len(times) < 10 and sum(times) < 1:
        start = time.perf_counter()
        pca = PCA(components, svd_solver=solver, random_state=0).fit(rows)
        times.append(time.perf_counter() - start)
    return min(times), float(pca.explained_variance_[-1]), solver


def main() -> None:
    path, width, components = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    rows = np.fromfile(path, "<f4").reshape(-1, width)
    print(*min(best_time(rows, components, solver) for solver in ("arpack", "randomized", "covariance_eigh", "full")))


if __name__ == "__main__":
    main()
