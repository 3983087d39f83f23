title: "Turpault et al. 2020, Table 4: separators trained on DESED+FUSS"
rows:
  DmFm: {separator: dmfm, detector: dcase2020, integrations: [early, middle, late]}
  BgFgFm: {separator: bgfgfm, detector: dcase2020, integrations: [early, middle, late]}
  PIT: {separator: pit, detector: dcase2020, integrations: [early, middle, late]}
  Classwise: {separator: classwise, detector: dcase2020, integrations: [early, middle, late]}
  GroupPIT: {separator: grouppit, detector: dcase2020, integrations: [early, middle, late]}
