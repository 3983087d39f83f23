# The baselines' CRNN, cut down to train as the quick preset does.
base: quick.yaml
features: {window: 2048, hop: 1024, mels: 32}
encoder:
  type: gated
  channels: [16, 32, 64, 64]
  pooling: [[1, 2], [1, 2], [1, 2], [1, 2]]
  dropout: 0.1
remix: off  # so that early and middle integration can train on stored sources
training: {max_steps: 600, validations: 2}
