# The FUSS baseline: TDCN++ with four outputs, trained on dry mixtures.
data: dry
task:
  - {takes: [background, foreground, other], by: stem, slots: 4, kept: true}
stft: {window: 512, hop: 128}
network: {type: tdcn, channels: 256, hidden: 512, blocks: 8, repeats: 4}
batch: {clips: 3}
training:
  epochs: 3000  # the authors' cap of 20 million steps, on FUSS's 20,000 mixtures
  validations: 1000
  patience: 25
  learning_rate: 0.0001
  half_life: 2000000
