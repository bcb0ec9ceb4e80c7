# The three-state majority-vote model on the square lattice. Its critical noise depends on what a dissenting site does,
# while both rules share the exponents of the three-state Potts model: nu = 5/6, beta/nu = 2/15, gamma/nu = 26/15.
title: Three-state majority vote under two rules of dissent
seed: 1

params:
  sizes: [12, 16, 24, 32, 48]
  samples: 3000

nodes:
  runs:
    simulate: majority_vote
    lattice: square
    sweep:
      L: $sizes
    variants:
      rule:
        minority: {dissent: minority, sweep: {q: {from: 0.111, to: 0.125, count: 8}}} # to a state that is not most frequent
        uniform: {dissent: uniform, sweep: {q: {from: 0.1705, to: 0.1915, count: 8}}} # to any state
    chains: 16
    samples: $samples
    every: 40

  moments:
    reduce: moments
    from: runs

  critical:
    fit: crossing
    from: moments
    x: q
    y: U
    expect:
      x_c:
        - {value: 0.1178, within: 0.001, where: {rule: minority}}
        - {value: 0.181, within: 0.002, where: {rule: uniform}}
      y_c: {value: 0.62, within: 0.015}

  order_scaling:
    fit: collapse
    from: moments
    x: q
    y: M
    fix: {x_c: critical.x_c} # on small lattices, a free x_c and the exponent drift together
    expect:
      nu: {value: 0.8333, within: 0.15}
      exponent: {value: -0.1333, within: 0.03}

  susceptibility_scaling:
    fit: collapse
    from: moments
    x: q
    y: chi
    fix: {x_c: critical.x_c}
    expect:
      exponent: {value: 1.7333, within: 0.1} # corrections to scaling add about 0.05 at these sizes

  binder: {plot: lines, from: moments, x: q, y: U, color: L, fit: critical}
  order: {plot: collapse, from: moments, x: q, y: M, fit: order_scaling}
  susceptibility: {plot: collapse, from: moments, x: q, y: chi, fit: susceptibility_scaling}
  scaling: {plot: panels, of: [binder, order, susceptibility]} # one figure for each rule

  # What the lattice looks like below, at and above the critical noise of minority dissent.
  configurations:
    simulate: majority_vote
    lattice: square
    L: 128
    sweep:
      q: [0.09, 0.118, 0.15]
    chains: 1
    burn_in: 20_000
    samples: 1
    record: [state]

  snapshots: {plot: lattice, from: configurations, panel: q}
