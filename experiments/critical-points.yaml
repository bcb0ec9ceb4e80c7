# Finds the critical point of every model from the crossing of its Binder cumulants, and holds it against the exact
# value, the literature's, or that of an independent program in C. It takes a minute or two on two cores.
title: Critical points of all the models
seed: 1

params:
  sizes: [12, 20, 32]
  chains: 8
  samples: 2500

nodes:
  opinions:
    chains: $chains
    samples: $samples
    every: 160
    sweep: {L: $sizes}
    variants:
      system:
        bchs_square:
          {simulate: bchs, lattice: square, sweep: {q: {from: 0.2195, to: 0.2335, count: 8}}}
        bchs_triangular:
          {simulate: bchs, lattice: triangular, sweep: {q: {from: 0.233, to: 0.247, count: 8}}}
        one_end_square:
          {simulate: bchs, update: one, lattice: square, sweep: {q: {from: 0.209, to: 0.223, count: 8}}}
        one_end_triangular:
          {simulate: bchs, update: one, lattice: triangular, sweep: {q: {from: 0.222, to: 0.236, count: 8}}}
        discrete_bchs:
          {simulate: bchs, opinions: discrete, lattice: square, sweep: {q: {from: 0.127, to: 0.141, count: 8}}}
        majority_2:
          {simulate: majority_vote, states: 2, lattice: square, sweep: {q: {from: 0.0715, to: 0.0785, count: 8}}}
        majority_3:
          {simulate: majority_vote, lattice: square, sweep: {q: {from: 0.1145, to: 0.1215, count: 8}}}
        majority_3_uniform:
          {simulate: majority_vote, dissent: uniform, lattice: square, sweep: {q: {from: 0.1775, to: 0.1845, count: 8}}}

  opinion_moments: {reduce: moments, from: opinions}

  critical_noise:
    fit: crossing
    from: opinion_moments
    x: q
    y: U
    expect:
      x_c:
        - {where: {system: bchs_square}, value: 0.2266, within: 0.002} # Silva Neto et al., Entropy 27, 1173 (2025)
        - {where: {system: bchs_triangular}, value: 0.2397, within: 0.002} # the same paper
        - {where: {system: one_end_square}, value: 0.216, within: 0.003} # these three are known to 0.001
        - {where: {system: one_end_triangular}, value: 0.229, within: 0.003}
        - {where: {system: discrete_bchs}, value: 0.134, within: 0.003}
        - {where: {system: majority_2}, value: 0.075, within: 0.0015}
        - {where: {system: majority_3}, value: 0.1178, within: 0.0015}
        - {where: {system: majority_3_uniform}, value: 0.181, within: 0.002}
      y_c:
        - {where: {system: [bchs_square, majority_2]}, value: 0.61, within: 0.015}
        - {where: {system: majority_3}, value: 0.62, within: 0.015}

  magnets:
    chains: $chains
    samples: $samples
    every: 160
    variants:
      system:
        ising_square:
          {simulate: ising, lattice: square, sweep: {L: $sizes, T: {from: 2.235, to: 2.305, count: 8}}}
        ising_triangular:
          {simulate: ising, lattice: triangular, sweep: {L: $sizes, T: {from: 3.57, to: 3.71, count: 8}}}
        ising_honeycomb:
          {simulate: ising, lattice: honeycomb, sweep: {L: [10, 16, 24], T: {from: 1.495, to: 1.544, count: 8}}}
        ising_cubic:
          {simulate: ising, lattice: cubic, sweep: {L: [8, 10, 12], T: {from: 4.44, to: 4.58, count: 8}}}
        potts_3:
          {simulate: potts, lattice: square, sweep: {L: $sizes, T: {from: 0.988, to: 1.002, count: 8}}}

  magnet_moments: {reduce: moments, from: magnets}

  critical_temperature:
    fit: crossing
    from: magnet_moments
    x: T
    y: U
    expect:
      x_c: # each within half a per cent
        - {where: {system: ising_square}, value: 2.269185, within: 0.011}
        - {where: {system: ising_triangular}, value: 3.640957, within: 0.018}
        - {where: {system: ising_honeycomb}, value: 1.518651, within: 0.0075}
        - {where: {system: ising_cubic}, value: 4.511523, within: 0.022}
        - {where: {system: potts_3}, value: 0.994973, within: 0.005}
      y_c: {where: {system: ising_square}, value: 0.61069, within: 0.01}
