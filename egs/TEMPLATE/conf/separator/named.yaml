# A separator that knows the classes, for `sedsep separate --class`. See docs/named-sounds.md.
task:
  - {takes: [foreground], by: class, kept: true}
  - {takes: [background, other]}
stft: {window: 1024, hop: 512}
network: {type: crnn}
batch: {clips: 8, remix: true, gain_db: 6}
# From a soundbank: more crowded and more varied than the detector's scenes.
fresh:
  scene:
    interferers: [0, 3]
    snr: [0, 27]
    pitch: [-3, 3]
    variation: {equaliser_db: 12, speed: [0.75, 1.33]}
  reuse: 6
# From labelled recordings: only events that are cut out give a class apart from its background.
remix: {background_share: 1, reuse: 16}
training:
  epochs: 14
  min_steps: 1500
  max_steps: 7000
  validations: 2
  optimizer: muon
  learning_rate: 0.0035
  warmup: 0.04
  decay: linear
  weight_decay: 0.05
  max_gradient_norm: 2
