title: "Turpault et al. 2020, Figure 2: the weights of late integration"
sweep: true
rows:
  FUSS: {separator: paper, detector: dcase2020, integrations: [late]}
  DmFm: {separator: dmfm, detector: dcase2020, integrations: [late]}
  BgFgFm: {separator: bgfgfm, detector: dcase2020, integrations: [late]}
  PIT: {separator: pit, detector: dcase2020, integrations: [late]}
  Classwise: {separator: classwise, detector: dcase2020, integrations: [late]}
  GroupPIT: {separator: grouppit, detector: dcase2020, integrations: [late]}
