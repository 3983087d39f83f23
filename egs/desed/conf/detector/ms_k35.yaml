# Zhu et al. 2021, Tables 1 to 3: MS-K=[3,5].
base: ms_k3.yaml
encoder: {kernels: [3, 5]}
