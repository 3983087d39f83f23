# What this recipe does, and on which data. docs/configuration.md lists the keys.
tasks: [detection, separation]
sample_rate: 16000
clip_seconds: 10

# The sets that stage 2 mixes from a soundbank. Those with a `family` are mixed only when a
# separator calls for it. docs/mixing.md lists the keys of `scene`.
mixed_sets:
  synthetic_train: {kind: strong, uses: [train], split: train, clips: 4000, scene: &varied {variation: {}}}
  weak: {kind: weak, uses: [train], split: train, clips: 500, scene: *varied}
  unlabelled: {kind: unlabelled, uses: [train], split: train, clips: 500, scene: *varied}
  validation: {kind: strong, uses: [validation, tuning], split: validation, clips: 300}
  eval: {kind: strong, uses: [test], split: eval, clips: 300}
  # Where separation has most to give. Its stems let the report show how much.
  crowded: {kind: strong, uses: [test], split: eval, clips: 300, stems: true, scene: {snr: [-3, 15], interferers: [3, 5]}}

  dry_train: {kind: separation, family: dry, uses: [train], split: train, clips: 2000, scene: *varied}
  dry_validation: {kind: separation, family: dry, uses: [validation], split: validation, clips: 100}
  dry_eval: {kind: separation, family: dry, uses: [test], split: eval, clips: 300}

  reverberant_train: {kind: separation, family: reverberant, uses: [train], split: train, clips: 2000, scene: *varied}
  reverberant_validation: {kind: separation, family: reverberant, uses: [validation], split: validation, clips: 100}
  reverberant_eval: {kind: separation, family: reverberant, uses: [test], split: eval, clips: 300}

  # Soundscapes with stems, each of which is paired with a dry mixture.
  stems_train: {kind: strong, family: paired, uses: [], split: train, clips: 1000, stems: true, scene: &alone {interferers: 0}}
  stems_validation: {kind: strong, family: paired, uses: [], split: validation, clips: 100, stems: true, scene: *alone}
