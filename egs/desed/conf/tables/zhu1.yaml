title: "Zhu et al. 2021, Table 1: kernel sizes"
repeats: 4
rows:
  Base-2021: {detector: dcase2021}
  MS-K=[3]: {detector: ms_k3}
  MS-K=[3,5]: {detector: ms_k35}
  MS-K=[3,5,7]: {detector: ms_k357}
