# The Ising model on the square lattice, whose exact solution tests each kind of fit: T_c = 2.269185, nu = 1,
# beta/nu = 1/8 and gamma/nu = 7/4. The Binder cumulant is 0.61069 at T_c. Lattices this small miss these values by
# corrections to scaling that exceed the statistical errors, and the claims leave room for that.
title: The Ising model against its exact solution
seed: 1

params:
  sizes: [12, 16, 24, 32]
  samples: 6000

nodes:
  runs:
    simulate: ising
    lattice: square
    sweep:
      L: $sizes
      T: {from: 2.19, to: 2.53, step: 0.02}
    chains: 32
    samples: $samples
    every: 40

  moments:
    reduce: moments
    from: runs

  critical:
    fit: crossing
    from: moments
    x: T
    y: U
    expect:
      x_c: {value: 2.269185, within: 0.01}
      y_c: {value: 0.61069, within: 0.008}

  scaling:
    fit: collapse
    from: moments
    x: T
    y: M
    expect:
      x_c: {value: 2.269185, within: 0.01}
      nu: {value: 1, within: 0.1}
      exponent: {value: -0.125, within: 0.03}

  # The maximum of the susceptibility grows as L^(gamma/nu), and nears T_c as L^(-1/nu).
  peaks: {fit: peak, from: moments, x: T, y: chi}
  growth:
    fit: power_law
    from: peaks
    x: L
    y: y_c
    expect: {exponent: {value: 1.75, within: 0.07}}
  shift:
    fit: extrapolate
    from: peaks
    x: L
    y: x_c
    expect: {limit: {value: 2.269185, within: 0.02}}

  distribution:
    reduce: histogram
    from: runs
    where: {T: 2.27}
    over: T
    of: m_signed

  binder: {plot: lines, from: moments, x: T, y: U, color: L, fit: critical}
  order: {plot: collapse, from: moments, x: T, y: M, fit: scaling}
  susceptibility: {plot: lines, from: moments, x: T, y: chi, color: L, fit: peaks}
  heights: {plot: lines, from: peaks, x: L, y: y_c, fit: growth, log: [x, y], y_label: maximum of χ}
  places: {plot: lines, from: peaks, x: L, y: x_c, fit: shift, y_label: T at the maximum}
  magnetisation: {plot: lines, from: distribution, x: m_signed, y: density, color: L}

  overview:
    plot: panels
    of: [binder, order, susceptibility, heights, places, magnetisation]
    columns: 2
