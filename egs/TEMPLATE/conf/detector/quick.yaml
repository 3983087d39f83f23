# A small CRNN that trains in minutes on a laptop. docs/configuration.md lists the keys.
features: {window: 1024, hop: 512, mels: 64, window_function: hann, remove_dc: true}
scaling: background
compress_above_db: 50
encoder:
  type: strided
  channels: [32, 48, 64, 64, 64]
  pooling: [[2, 2], [1, 2], [1, 2], [1, 1], [1, 2]]
head: {rnn: lstm, hidden: 96, layers: 1, dropout: 0.2, pooling: linear_softmax}
partial_frames: true
batch: {strong: 12, weak: 2, unlabelled: 2}
fresh: {replaces_weak: true}
weak_weight: 0.1
augmentation:
  overlay: 0.3
  time_shift: true
  filter_db: 6
  frequency_mask: 0.15
  loop: 0.03
  loud_sounds: 0.05
  clicks: 0.05
  plain_noise: 0.06
  low_pass: 0.05
teacher: {decay: 0.99, consistency: 1, ramp: 0.5, mixed_clips: false}
keep: teacher
select_by: [psds_2020, psds1, collar_f1]
training:
  epochs: 17
  min_steps: 800
  max_steps: 6000
  validations: 4
  optimizer: muon
  learning_rate: 0.005
  warmup: 0.04
  decay: linear
  weight_decay: 0.05
