# The DCASE 2021 task 4 baseline: Base-2021 in Table 1 of Zhu et al. 2021.
base: dcase2020.yaml
features: {hop: 256, mel_scale: htk}
scaling: range
initialisation: default
round_offsets_up: true
batch: {strong: 12, weak: 12, unlabelled: 24}
augmentation: {mixup: 0.5}
select_by: [weak_f1, intersection_f1]
