"""Prints graph-tool's updates per nanosecond for three-state majority vote: `python majority.py L NOISE`.

Its noise takes any state, as `dissent: uniform` does. It measures nothing on the way.
"""

import sys
from timeit import Timer

from best import best
from graph_tool import dynamics, generation  # type: ignore[import-not-found, import-untyped, unused-ignore]

UPDATES = 3_000_000


def main() -> None:
    side, noise = int(sys.argv[1]), float(sys.argv[2])
    state = dynamics.MajorityVoterState(generation.lattice([side, side], periodic=True), q=3, r=noise)
    print(UPDATES / best(Timer(lambda: state.iterate_async(niter=UPDATES))) / 1e9)


if __name__ == "__main__":
    main()
