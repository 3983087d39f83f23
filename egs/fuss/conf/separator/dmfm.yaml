# Turpault et al. 2020, Table 3: DmFm. The DESED mixture, and the FUSS mixture.
base: paper.yaml
data: paired
task:
  - {takes: [background, foreground], kept: true}
  - {takes: [other]}
