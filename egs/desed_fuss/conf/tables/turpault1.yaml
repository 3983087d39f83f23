title: "Turpault et al. 2020, Table 1: the detection baseline"
rows:
  Baseline: {detector: dcase2020}
