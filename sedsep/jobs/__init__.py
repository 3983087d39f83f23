"""Job launchers with Kaldi's calling convention."""

# The exit status of a job that has saved its work and wants to be run again: EX_TEMPFAIL.
REQUEUE_STATUS = 75
