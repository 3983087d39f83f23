# local/data.sh writes the sets. docs/configuration.md lists the keys.
tasks: [detection]
sample_rate: 16000
clip_seconds: 10
