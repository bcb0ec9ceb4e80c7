# Nodes that the manual's examples may read without showing them.
runs: {simulate: bchs, record: state, sweep: {L: [8, 12, 16], q: {from: 0.1, to: 0.3, count: 11}}}
moments: {reduce: moments, from: runs}
critical: {fit: crossing, from: moments, x: q, y: U}
reference: {reduce: moments, from: other_runs}
other_runs: {simulate: bchs, opinions: discrete, sweep: {L: [16, 32]}, q: 0.1}
order_fit: {fit: collapse, from: moments, x: q, y: M}
quench: {simulate: bchs, L: 16, record: state, burn_in: 0, sweep: {q: [0.1, 0.2]}}

binder_collapse: {plot: collapse, from: moments, x: q, y: U, x_c: 0.2266, nu: 1}
order: {plot: lines, from: moments, x: q, y: M, color: L}
susceptibility: {plot: lines, from: moments, x: q, y: chi, color: L}
susceptibility_collapse: {plot: collapse, from: moments, x: q, y: chi, x_c: 0.2266, nu: 1, exponent: 1.75}

equilibrium: {simulate: majority_vote, states: 3, L: 8, record: state, sweep: {p: [0.8, 0.9]}}
ramps:
  simulate: majority_vote
  states: 3
  L: 8
  record: state
  variants:
    mode:
      0: {schedule: [{p: 0.6}, {p: 0.9, sweeps: 40}]}
      1: {schedule: [{p: 0.9}, {p: 0.6, sweeps: 40}]}
encoder: {train: pca, from: equilibrium, over: p, components: 8}
latent: {encode: encoder, from: ramps}
pca: {train: pca, from: runs}
projected: {encode: pca, from: runs}

thermal: {simulate: ising, L: 8, record: state, sweep: {T: [2, 2.5]}}
phases: {train: classifier, from: thermal, label: T, threshold: 2.269}
classified: {encode: phases, from: thermal}
