# A model that spinodal lacks, simulated by a Python script that needs NumPy. With four directions, the clock model is
# two Ising models of half the coupling, so T_c = 1 / ln(1 + √2) = 1.134593 and beta/nu = 1/8.
title: The four-state clock model

params:
  sizes: [6, 8, 12]
  samples: 600

nodes:
  runs:
    script: clock.py
    columns: [chain, t, m]
    needs: {seconds: 1, megabytes: 40, rows: 20_000}
    # The script's own settings.
    directions: 4
    chains: 32
    burn_in: 600
    samples: $samples
    every: 8
    sweep:
      L: $sizes
      T: {from: 1.06, to: 1.22, count: 5}

  moments:
    reduce: moments
    from: runs
    derive: {N: L^2}

  critical:
    fit: crossing
    from: moments
    x: T
    y: U
    expect: {x_c: {value: 1.134593, within: 0.03}}

  binder: {plot: lines, from: moments, x: T, y: U, color: L, fit: critical}
