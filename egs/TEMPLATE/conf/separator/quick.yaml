# A small TDCN++ that trains in minutes on a laptop. docs/configuration.md lists the keys.
stft: {window: 512, hop: 256}
compression: 0.3
network: {type: tdcn, channels: 96, hidden: 192, blocks: 6, repeats: 2}
batch: {clips: 4, seconds: 5, remix: true, gain_db: 3}
loss: {inactive_from: 0.6, inactive_weight: 0.3}
training:
  epochs: 16
  min_steps: 600
  max_steps: 8000
  validations: 4
  optimizer: muon
  learning_rate: 0.004
  warmup: 0.03
  decay: linear
  weight_decay: 0.02
  max_gradient_norm: 5
