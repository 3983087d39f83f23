# What a model file of format version 1 holds, but for its weights. Never regenerate it.
description:
  format_version: 1
  corpus: none
  classes: [a, b]
  sample_rate: 8000
  clip_seconds: 0.25
  separator:
    data: dry
    task:
    - takes: [background, foreground, other]
      by: stem
      slots: 4
      kept: true
    stft: {window: 32, hop: 16}
    compression: 0.3
    network: {type: tdcn, channels: 4, hidden: 4, blocks: 2, repeats: 2}
    batch: {clips: 2, seconds: null, remix: false, gain_db: 0.0}
    loss: {inactive_from: 0.0, inactive_weight: 1.0}
    training: {epochs: 1, min_steps: 0, max_steps: null, validations: 10, patience: null, optimizer: adam,
      learning_rate: 0.001, warmup: 0.0, decay: none, half_life: null, weight_decay: 0.0, max_gradient_norm: null}
  detector:
    features: {window: 128, hop: 128, mels: 8, mel_scale: htk, min_frequency: 0.0, max_frequency: null}
    scaling: level
    encoder:
      type: strided
      channels: [4, 4]
      pooling:
      - [2, 2]
      - [1, 1]
    head: {rnn: lstm, hidden: 4, layers: 1, dropout: 0.5, pooling: attention}
    initialisation: default
    round_offsets_up: true
    batch: {strong: 2, weak: 1, unlabelled: 1}
    weak_weight: 1.0
    augmentation: {mixup: 0.0, overlay: 0.0, time_shift: false, filter_db: 0.0, frequency_mask: 0.0}
    teacher: {decay: 0.999, consistency: 2.0, ramp: 0.25}
    keep: student
    select_by: [collar_f1]
    training: {epochs: 1, min_steps: 0, max_steps: null, validations: 10, patience: null, optimizer: adam,
      learning_rate: 0.001, warmup: 0.0, decay: none, half_life: null, weight_decay: 0.0, max_gradient_norm: null}
  integration: late
  late_fusion: {p: 2.0, q: 4.0, source_weight: 0.2}
  postprocessing:
    thresholds: [0.3, 0.6]
    median_frames: [3, 5]
shapes:
  detector.encoder.0.convolution.weight: [4, 1, 3, 3]
  detector.encoder.0.norm.bias: [4]
  detector.encoder.0.norm.num_batches_tracked: []
  detector.encoder.0.norm.running_mean: [4]
  detector.encoder.0.norm.running_var: [4]
  detector.encoder.0.norm.weight: [4]
  detector.encoder.1.convolution.weight: [4, 4, 3, 3]
  detector.encoder.1.norm.bias: [4]
  detector.encoder.1.norm.num_batches_tracked: []
  detector.encoder.1.norm.running_mean: [4]
  detector.encoder.1.norm.running_var: [4]
  detector.encoder.1.norm.weight: [4]
  detector.head.attend.bias: [2]
  detector.head.attend.weight: [2, 8]
  detector.head.classify.bias: [2]
  detector.head.classify.weight: [2, 8]
  detector.head.rnn.bias_hh_l0: [16]
  detector.head.rnn.bias_hh_l0_reverse: [16]
  detector.head.rnn.bias_ih_l0: [16]
  detector.head.rnn.bias_ih_l0_reverse: [16]
  detector.head.rnn.weight_hh_l0: [16, 4]
  detector.head.rnn.weight_hh_l0_reverse: [16, 4]
  detector.head.rnn.weight_ih_l0: [16, 16]
  detector.head.rnn.weight_ih_l0_reverse: [16, 16]
  detector.scaler.deviation: [8]
  detector.scaler.mean: [8]
  separator.network.consistency.weight: [4, 4]
  separator.network.masks.weight: [68, 4]
  separator.network.norm.gain: [1]
  separator.network.norm.offset: [1]
  separator.network.repeats.0.0.layers.0.scale: []
  separator.network.repeats.0.0.layers.0.weight: [4, 4]
  separator.network.repeats.0.0.layers.1.slope: [1]
  separator.network.repeats.0.0.layers.2.gain: [1]
  separator.network.repeats.0.0.layers.2.offset: [1]
  separator.network.repeats.0.0.layers.3.bias: [4]
  separator.network.repeats.0.0.layers.3.weight: [4, 1, 3, 1]
  separator.network.repeats.0.0.layers.4.slope: [1]
  separator.network.repeats.0.0.layers.5.gain: [1]
  separator.network.repeats.0.0.layers.5.offset: [1]
  separator.network.repeats.0.0.layers.6.scale: []
  separator.network.repeats.0.0.layers.6.weight: [4, 4]
  separator.network.repeats.0.1.layers.0.scale: []
  separator.network.repeats.0.1.layers.0.weight: [4, 4]
  separator.network.repeats.0.1.layers.1.slope: [1]
  separator.network.repeats.0.1.layers.2.gain: [1]
  separator.network.repeats.0.1.layers.2.offset: [1]
  separator.network.repeats.0.1.layers.3.bias: [4]
  separator.network.repeats.0.1.layers.3.weight: [4, 1, 3, 1]
  separator.network.repeats.0.1.layers.4.slope: [1]
  separator.network.repeats.0.1.layers.5.gain: [1]
  separator.network.repeats.0.1.layers.5.offset: [1]
  separator.network.repeats.0.1.layers.6.scale: []
  separator.network.repeats.0.1.layers.6.weight: [4, 4]
  separator.network.repeats.1.0.layers.0.scale: []
  separator.network.repeats.1.0.layers.0.weight: [4, 4]
  separator.network.repeats.1.0.layers.1.slope: [1]
  separator.network.repeats.1.0.layers.2.gain: [1]
  separator.network.repeats.1.0.layers.2.offset: [1]
  separator.network.repeats.1.0.layers.3.bias: [4]
  separator.network.repeats.1.0.layers.3.weight: [4, 1, 3, 1]
  separator.network.repeats.1.0.layers.4.slope: [1]
  separator.network.repeats.1.0.layers.5.gain: [1]
  separator.network.repeats.1.0.layers.5.offset: [1]
  separator.network.repeats.1.0.layers.6.scale: []
  separator.network.repeats.1.0.layers.6.weight: [4, 4]
  separator.network.repeats.1.1.layers.0.scale: []
  separator.network.repeats.1.1.layers.0.weight: [4, 4]
  separator.network.repeats.1.1.layers.1.slope: [1]
  separator.network.repeats.1.1.layers.2.gain: [1]
  separator.network.repeats.1.1.layers.2.offset: [1]
  separator.network.repeats.1.1.layers.3.bias: [4]
  separator.network.repeats.1.1.layers.3.weight: [4, 1, 3, 1]
  separator.network.repeats.1.1.layers.4.slope: [1]
  separator.network.repeats.1.1.layers.5.gain: [1]
  separator.network.repeats.1.1.layers.5.offset: [1]
  separator.network.repeats.1.1.layers.6.scale: []
  separator.network.repeats.1.1.layers.6.weight: [4, 4]
  separator.network.skips.1.0.bias: [4]
  separator.network.skips.1.0.scale: []
  separator.network.skips.1.0.weight: [4, 4]
  separator.network.stem.bias: [4]
  separator.network.stem.scale: []
  separator.network.stem.weight: [4, 17]
chirp_scores:
- [0.8862748, 0.821988]
- [0.8986567, 0.8382788]
- [0.9041735, 0.848259]
- [0.9033039, 0.8422096]
- [0.9057084, 0.8509719]
- [0.9157661, 0.8357223]
- [0.9279303, 0.7658933]
- [0.9210915, 0.7334825]
