# Zhu et al. 2021, Table 1: MS-K=[3,5,7].
base: ms_k3.yaml
encoder: {kernels: [3, 5, 7]}
