# Will the noise of the three-state majority vote cross its critical value within the next 100 sweeps? A network and the
# classical indicators answer from the past of m alone. docs/warning.md has the results.
title: Early warning of the majority-vote transition
seed: 1

params:
  seeds: [1, 2, 3] # each has its own ramps, network and calibration
  shown: 1 # the one of them that the examples come from
  sizes: [32, 48]
  trained_on: 32
  chains: 384 # of each kind of ramp
  start: {q: 0.075, spread: 0.025}
  stop: 0.105 # of the ramps that stop short, give or take 0.007
profiles:
  distant: {start: {q: 0.05, spread: 0.01}, stop: 0.08} # no run comes near the transition without crossing it

nodes:
  # Each run draws its first noise, its wait and its speed. Half of them cross, after waits that thin out by half, so
  # one that has not yet crossed is as likely to do so at one time as at any other.
  runs:
    simulate: majority_vote
    sweep: {L: $sizes, seed: $seeds}
    variants:
      ramp:
        fast: {schedule: [$start, &wait {sweeps: [500, 2500], half_life: 2000}, {q: 0.15, sweeps: [150, 400]}]}
        slow: {schedule: [$start, *wait, {q: 0.15, sweeps: [400, 900]}]}
        stops short: {schedule: [$start, *wait, {q: $stop, spread: 0.007, sweeps: [60, 400]}]}
        holds: {schedule: [$start]}
    chains: $chains
    burn_in: 300
    samples: 650
    every: 5

  labelled:
    reduce: countdown
    from: runs
    of: q
    threshold: 0.1178
    horizon: 100
    derive: {disorder: 1 - m, x: 10 * (m - 0.8)} # for the network, which likes numbers of order 1

  # Of the chains of one size, 40% train the network, 30% calibrate it and 30% are scored.
  network:
    train: gru
    from: labelled
    where: {L: $trained_on, t: {max: 2450}}
    over: [L, ramp]
    features: x
    label: soon
    window: 64
    stride: 5
    layers: [16]
    dense: [16]
    bidirectional: false
    pooling: last
    dropout: 0
    epochs: 6
    batch: 64
    rate: 0.01
    decay: 0.03
    holdout: 0.6

  learned: {encode: network, from: labelled, stride: 5}

  classical:
    reduce: indicators
    from: labelled
    sweep: {window: [8, 16, 32, 64], detrend: [false, true]}
    trend: 32
    derive: {low: -mean, fall: -slope}
    stride: 5

  tried:
    reduce: roc
    from: classical
    where: {L: $trained_on, t: &fair {min: 1125, max: 2425}}
    over: ramp
    sweep: {of: [variance, autocorrelation, variance_trend, autocorrelation_trend, low, fall]}
  tuning: {reduce: mean, from: tried, over: seed, of: auc}
  net: {reduce: roc, from: learned, over: ramp, where: {t: *fair}}
  plain: {reduce: roc, from: labelled, over: ramp, where: {t: *fair}, sweep: {of: [disorder, t, q]}}
