"""Reading, writing and transforming waveforms."""
