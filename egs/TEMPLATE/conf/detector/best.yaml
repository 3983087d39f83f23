# Three networks that learn from widely varied soundscapes, with YAMNet if its file can be had.
# docs/ablations.md shows what each part gives.
base: quick.yaml
members: 3
pretrained: {model: yamnet, optional: true}
fresh:
  scene:
    pitch: [-4, 4]
    variation: {speed: [0.75, 1.33], equaliser_db: 12}
training: {epochs: 20, min_steps: 1000, max_steps: null, validations: 5}
