# Turpault et al. 2020, Table 3: GroupPIT. DESED's background, five of its events, and four FUSS sources.
base: paper.yaml
data: paired
task:
  - {takes: [background]}
  - {takes: [foreground], by: stem, slots: 5, kept: true}
  - {takes: [other], by: stem, slots: 4}
