# The FUSS baseline, trained on reverberant mixtures.
base: paper.yaml
data: reverberant
