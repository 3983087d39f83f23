# Zhu et al. 2021, Table 1: MS-K=[3]. The other rows of Tables 1 to 3 build on this one.
base: dcase2021.yaml
encoder:
  type: multiscale
  channels: [16, 32, 64, 128, 128, 128, 128]
  pooling: [[1, 2], [1, 2], [2, 2], [2, 2], [1, 2], [1, 2], [1, 2]]
  modules: [1, 2, 2, 2, 1, 1, 1]
  kernels: [3]
  dropout: 0.3
head: {dropout: 0.3, pooling: linear_softmax}
