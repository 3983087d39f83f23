# Turpault et al. 2020, Table 3: PIT. DESED's background, five of its events, and the FUSS mixture.
base: paper.yaml
data: paired
task:
  - {takes: [background]}
  - {takes: [foreground], by: stem, slots: 5, kept: true}
  - {takes: [other]}
