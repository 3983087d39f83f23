# Zhu et al.'s final network, cut down in the same way as quick_gated.yaml.
base: quick_gated.yaml
encoder:
  type: multiscale
  channels: [16, 32, 64, 64]
  pooling: [[1, 2], [1, 2], [1, 2], [1, 2]]
  modules: [1, 1, 1, 1]
  kernels: [3, 5]
  square_blocks: 2
  shuffle_groups: 4
  attention: {groups: 2, splits: 2}
  dropout: 0.1
