"""Times scikit-learn's PCA: `python pca.py FILE WIDTH COMPONENTS`.

FILE holds rows of little-endian 32-bit floats. Prints the seconds of the fastest solver, the last variance by the
exact one, and the name of the fastest. The randomised solver can miss that variance by a tenth.
"""

import json
import sys
from timeit import Timer

import numpy as np
from best import best
from numpy.typing import NDArray
from sklearn.decomposition import PCA  # type: ignore[import-not-found, import-untyped, unused-ignore]


def fit(rows: NDArray[np.float32], components: int, solver: str) -> tuple[float, float, str]:
    pca = PCA(components, svd_solver=solver, random_state=0)
    return best(Timer(lambda: pca.fit(rows))), float(pca.explained_variance_[-1]), solver


def main() -> None:
    path, width, components = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    rows = np.fromfile(path, "<f4").reshape(-1, width)
    solvers = ("arpack", "randomized", "covariance_eigh", "full")
    fits = {solver: fit(rows, components, solver) for solver in solvers}
    seconds, _, fastest = min(fits.values())
    print(json.dumps((seconds, fits["full"][1], fastest)))


if __name__ == "__main__":
    main()
