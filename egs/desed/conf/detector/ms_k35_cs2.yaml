# Zhu et al. 2021, Table 2: + CS-g=2.
base: ms_k35.yaml
encoder: {shuffle_groups: 2}
