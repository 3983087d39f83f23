title: "Zhu et al. 2021, Table 3: split attention"
repeats: 4
rows:
  MS-K=[3,5]: {detector: ms_k35}
  SA(1,1): {detector: ms_k35_sa11}
  SA(1,2): {detector: ms_k35_sa12}
  SA(2,1): {detector: ms_k35_sa21}
  SA(2,2): {detector: ms_k35_sa22}
  SA(2,2) CS-g=4: {detector: ms_k35_sa22_cs4}
