# A wider network that trains four times as long. docs/ablations.md shows what else was tried.
base: quick.yaml
network: {channels: 128, hidden: 256}
training: {epochs: 48, min_steps: 2000, max_steps: null, validations: 4, learning_rate: 0.003}
