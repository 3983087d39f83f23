title: "Turpault et al. 2020, Table 2: separators trained on FUSS"
separation_tests: [reverberant, dry]
rows:
  Rev.: {separator: reverberant, detector: dcase2020, integrations: [late]}
  Dry: {separator: paper, detector: dcase2020, integrations: [late]}
