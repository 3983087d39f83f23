title: "Zhu et al. 2021, Table 2: channel shuffle"
repeats: 4
rows:
  MS-K=[3,5]: {detector: ms_k35}
  CS-g=2: {detector: ms_k35_cs2}
  CS-g=4: {detector: ms_k35_cs4}
