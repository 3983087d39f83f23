title: "Turpault et al. 2020, Table 2: the separation columns"
separation_tests: [reverberant, dry]
rows:
  Rev.: {separator: reverberant}
  Dry: {separator: paper}
