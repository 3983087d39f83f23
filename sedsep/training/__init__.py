"""The one training loop: devices, precision, distribution, checkpoints and logs."""
