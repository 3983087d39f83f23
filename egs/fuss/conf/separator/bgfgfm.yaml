# Turpault et al. 2020, Table 3: BgFgFm. DESED's background, its foreground, and the FUSS mixture.
base: paper.yaml
data: paired
task:
  - {takes: [background]}
  - {takes: [foreground], kept: true}
  - {takes: [other]}
