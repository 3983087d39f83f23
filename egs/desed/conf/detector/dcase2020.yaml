# The DCASE 2020 task 4 baseline, as on the branch that belongs to Turpault et al. 2020.
features: {window: 2048, hop: 255, mels: 128, mel_scale: slaney}
scaling: bands
encoder:
  type: gated
  channels: [16, 32, 64, 128, 128, 128, 128]
  pooling: [[2, 2], [2, 2], [1, 2], [1, 2], [1, 2], [1, 2], [1, 2]]
  dropout: 0.5
head: {rnn: gru, hidden: 128, layers: 2, dropout: 0.5, pooling: attention}
initialisation: dcase2020
round_offsets_up: false
batch: {strong: 3, weak: 3, unlabelled: 6}
teacher: {decay: 0.999, consistency: 2, ramp: 0.25}
keep: student
select_by: [collar_f1]
training: {epochs: 200, validations: 200, learning_rate: 0.001, warmup: 0.25}
