# One node of each method that can be large, for estimates.py.
nodes:
  bchs: {simulate: bchs, L: 37, sweep: {q: [0.2, 0.25]}, burn_in: 2000, samples: 3000}
  series: {simulate: bchs, L: 4, q: 0.2, burn_in: 0, every: 1, samples: 200000}
  vote: {simulate: majority_vote, L: 28, sweep: {q: [0.1, 0.2]}, chains: 100, burn_in: 1000, samples: 150, every: 50, record: state}
  ising: {simulate: ising, lattice: cubic, L: 20, T: 4.5, burn_in: 1000, samples: 300}
  one: {simulate: potts, L: 100, T: 1, chains: 1, burn_in: 1000, samples: 300}
  er: {simulate: ising, network: erdos_renyi, N: 5000, degree: 8, T: 7, burn_in: 500, samples: 200}
  ba: {simulate: majority_vote, network: barabasi_albert, N: 5000, degree: 8, q: 0.3, burn_in: 200, samples: 50}
  ba2: {simulate: bchs, network: barabasi_albert, N: 5000, degree: 8, q: 0.3, burn_in: 2000, samples: 500}
  ws: {simulate: potts, network: watts_strogatz, rewiring: 0.1, N: 5000, degree: 6, T: 2, burn_in: 500, samples: 200}
  states: {simulate: bchs, L: 24, sweep: {q: [0.15, 0.3]}, chains: 20, burn_in: 1000, samples: 600, record: state}
  moments: {reduce: moments, from: series}
  mean: {reduce: mean, from: series, of: m}
  by_t: {reduce: mean, from: bchs, of: m, by: [t]}
  hist: {reduce: histogram, from: series, of: m}
  pca: {train: pca, from: states, over: [q], holdout: 0.2}
  pca81: {train: pca, from: vote, over: [q], components: 81, holdout: 0.2}
  classifier: {train: classifier, from: states, label: q, epochs: 2}
  vae: {train: vae, from: states, over: [q], epochs: 1}
  dbn: {train: dbn, from: vote, over: [q], where: {chain: {max: 9}}, layers: [1024, 81]}
  e_pca: {encode: pca, from: states}
  e_81: {encode: pca81, from: vote, augment: colours}
  e_cls: {encode: classifier, from: states}
  e_vae: {encode: vae, from: states}
  e_dbn: {encode: dbn, from: vote}
  gru: {train: gru, from: e_81, label: q, features: [code, m], epochs: 2}
  e_gru: {encode: gru, from: e_81}
  tsne: {reduce: tsne, from: e_81, over: [q], sample: 2000}
  scatter: {plot: scatter, from: e_pca, x: code_1, y: code_2, color: q}
  lines: {plot: lines, from: by_t, x: t, y: m, color: q}
