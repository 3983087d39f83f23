"""Job launchers with Kaldi's calling convention."""
