# Zhu et al. 2021, Table 3: + SA(2, 1).
base: ms_k35.yaml
encoder: {attention: {groups: 2, splits: 1}}
