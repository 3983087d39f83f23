title: Each integration with each of the papers' networks, at the quick size
rows:
  CRNN: {separator: quick, detector: quick_gated, integrations: [early, middle, late]}
  Multi-scale: {separator: quick, detector: quick_multiscale, integrations: [early, middle, late]}
