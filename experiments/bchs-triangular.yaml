# The BChS model on the triangular lattice: figure 4 of Silva Neto et al., Entropy 27, 1173 (2025). The paper finds the
# critical noise 0.2397(2) and the exponents of the two-dimensional Ising model: nu = 1, beta/nu = 1/8, gamma/nu = 7/4.
title: The BChS model on the triangular lattice
seed: 1

params:
  sizes: [8, 12, 16, 24, 32]
  noises: {from: 0.22, to: 0.26, count: 11}
  burn_in: 10_000
  samples: 5000
  every: 100
  bin: 1
  # Lattices this small feel the regular part of the fluctuations, which fades as L^-7/4 against the critical part.
  omega: 1.75
profiles:
  paper: # 10^7 samples for each point: hours, and about 40 MB of cache
    sizes: [50, 60, 70, 80, 90, 100]
    noises: {from: 0.235, to: 0.245, count: 11}
    burn_in: 200_000
    samples: 625_000
    every: 10
    bin: 1000

nodes:
  runs:
    simulate: bchs
    lattice: triangular
    sweep: {L: $sizes, q: $noises}
    chains: 16
    burn_in: $burn_in
    samples: $samples
    every: $every
    bin: $bin

  moments:
    reduce: moments
    from: runs

  critical:
    fit: collapse
    from: moments
    x: q
    y: U
    fix: {exponent: 0, omega: $omega}
    expect: {x_c: {value: 0.2397, within: 0.001}}

  order_scaling:
    fit: collapse
    from: moments
    x: q
    y: M
    fix: {x_c: critical.x_c, omega: $omega}
    derive: {beta_over_nu: -exponent}
    expect: {beta_over_nu: {value: 0.125, within: 0.02}}

  susceptibility_scaling:
    fit: collapse
    from: moments
    x: q
    y: chi
    fix: {x_c: critical.x_c, omega: $omega}
    derive: {gamma_over_nu: exponent}
    expect: # each collapse gives nu, and this one most precisely
      nu: {value: 1, within: 0.1}
      gamma_over_nu: {value: 1.75, within: 0.07}

  binder: {plot: lines, from: moments, x: q, y: U, color: L, x_marks: critical.x_c}
  binder_collapse: {plot: collapse, from: moments, x: q, y: U, fit: critical}
  order: {plot: lines, from: moments, x: q, y: M, color: L, x_marks: critical.x_c}
  order_collapse: {plot: collapse, from: moments, x: q, y: M, fit: order_scaling}
  susceptibility: {plot: lines, from: moments, x: q, y: chi, color: L, x_marks: critical.x_c}
  susceptibility_collapse: {plot: collapse, from: moments, x: q, y: chi, fit: susceptibility_scaling}

  figure_4:
    plot: panels
    of: [binder, binder_collapse, order, order_collapse, susceptibility, susceptibility_collapse]
    columns: 2
