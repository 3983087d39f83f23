# Zhu et al. 2021, Table 3: + SA(1, 2).
base: ms_k35.yaml
encoder: {attention: {groups: 1, splits: 2}}
