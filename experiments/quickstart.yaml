# Finds the critical noise of the Biswas–Chatterjee–Sen opinion model on the square lattice, from the point where the
# Binder cumulants of several sizes cross. Run it, change a line, and run it again: only what that line affects reruns.
title: Critical noise of the BChS model
seed: 1

params: # change one with --set 'sizes=[16, 32]'
  sizes: [12, 16, 24, 32]
  samples: 5000
profiles: # named sets of params: --profile paper
  paper: {sizes: [50, 60, 70, 80, 90, 100], samples: 625_000}

nodes:
  runs:
    simulate: bchs
    lattice: square
    sweep:
      L: $sizes
      q: {from: 0.215, to: 0.24, count: 11}
    chains: 16
    burn_in: 10_000 # sweeps
    samples: $samples # for each chain
    every: 10 # sweeps between samples

  moments:
    reduce: moments # M, chi and U, each with its _err, and tau
    from: runs

  critical:
    fit: crossing
    from: moments
    x: q
    y: U
    size: L
    expect: {x_c: {value: 0.2266, within: 0.002}}

  binder:
    plot: lines
    from: moments
    x: q
    y: U
    color: L
