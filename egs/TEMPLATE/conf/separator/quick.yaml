# A small TDCN++ that trains in minutes on a laptop. docs/configuration.md lists the keys.
stft: {window: 512, hop: 256}
compression: 0.3
network: {type: tdcn, channels: 96, hidden: 192, blocks: 7, repeats: 2}
batch: {clips: 2, remix: true, gain_db: 3}
loss: {inactive_from: 0.6, inactive_weight: 0.3}
training:
  epochs: 10
  min_steps: 1000
  max_steps: 10000
  validations: 5
  optimizer: muon
  learning_rate: 0.002
  warmup: 0.03
  decay: linear
  weight_decay: 0.02
  max_gradient_norm: 5
