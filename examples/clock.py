"""The clock model on a square lattice, as a `script` node: spins point in one of `directions` directions."""

import json
from pathlib import Path

import numpy as np


def main() -> None:
    task = json.loads(Path("task.json").read_text())
    side, directions, chains, samples = task["L"], task["directions"], task["chains"], task["samples"]
    if side % 2:
        raise SystemExit(f"L is {side}, and a checkerboard needs an even side")
    rng = np.random.default_rng(task["seed"])
    arrows = np.exp(2j * np.pi * np.arange(directions) / directions).astype(np.complex64)
    spins = np.ones((side * side, chains), np.complex64)

    # Sites of one colour of the checkerboard have no bond between them, so they can move at once.
    sites = np.arange(side * side).reshape(side, side)
    neighbours = np.stack([np.roll(sites, step, axis) for step in (1, -1) for axis in (0, 1)])
    is_black = np.indices(sites.shape).sum(axis=0) % 2 == 0
    colours = [(sites[colour], neighbours[:, colour]) for colour in (is_black, ~is_black)]

    def sweep() -> None:
        for own, around in colours:
            old, field = spins[own], spins[around].sum(axis=0)
            new = arrows[rng.integers(directions, size=old.shape)]
            cost = ((old - new) * field.conj()).real
            spins[own] = np.where(cost < task["T"] * rng.standard_exponential(old.shape, np.float32), new, old)

    for _ in range(task["burn_in"]):
        sweep()
    m = np.empty((chains, samples))
    for sample in range(samples):
        for _ in range(task["every"]):
            sweep()
        m[:, sample] = np.abs(spins.mean(axis=0))

    chain, sample_of = np.indices(m.shape)
    rows = np.column_stack([chain.ravel(), (sample_of.ravel() + 1) * task["every"], m.ravel()])
    np.savetxt("output.csv", rows, fmt="%.8g", delimiter=",", header="chain,t,m", comments="")


if __name__ == "__main__":
    main()
