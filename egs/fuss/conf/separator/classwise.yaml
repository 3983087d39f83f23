# Turpault et al. 2020, Table 3: Classwise. A slot for each class, DESED's background, and the FUSS mixture.
base: paper.yaml
data: paired
task:
  - {takes: [foreground], by: class, kept: true}
  - {takes: [background]}
  - {takes: [other]}
