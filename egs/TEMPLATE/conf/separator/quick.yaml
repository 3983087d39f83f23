# Masks for mel bands, which train in minutes on a laptop. docs/configuration.md lists the keys.
stft: {window: 1024, hop: 512}
compression: 0.3
network: {type: band_tcn, bands: 64, channels: 96, hidden: 192, blocks: 5, repeats: 2}
batch: {clips: 8, remix: true, gain_db: 3}
loss: {inactive_from: 0.4, inactive_weight: 0.3}
training:
  epochs: 12
  min_steps: 500
  max_steps: 6000
  validations: 2
  optimizer: muon
  learning_rate: 0.004
  warmup: 0.03
  decay: linear
  weight_decay: 0.02
  max_gradient_norm: 5
