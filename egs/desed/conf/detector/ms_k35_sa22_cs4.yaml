# Zhu et al. 2021, Table 3: + SA(2, 2) + CS-g=4, the final network.
base: ms_k35_sa22.yaml
encoder: {shuffle_groups: 4}
