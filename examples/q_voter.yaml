# Runs with the program that q_voter.rs builds. As N grows, a panel of two loses its order at p = 1/3.
title: The q-voter model with independence

nodes:
  runs:
    simulate: q_voter
    panel: 2
    samples: 100_000
    sweep:
      N: [50, 100, 200]
      p: {from: 0.29, to: 0.37, count: 5}
  moments: {reduce: moments, from: runs}
  critical:
    fit: crossing
    from: moments
    x: p
    y: U
    size: N
    expect: {x_c: {value: 0.3333, within: 0.02}}
