# The baselines' CRNN, cut down to train as the quick preset does.
base: quick.yaml
features: {window: 2048, hop: 1024, mels: 32}
encoder:
  type: gated
  channels: [16, 32, 64, 64]
  pooling: [[1, 2], [1, 2], [1, 2], [1, 2]]
  dropout: 0.1
training: {max_steps: 600, validations: 2}
