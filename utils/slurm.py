#!/usr/bin/env python3
"""Run jobs on a Slurm cluster. See docs/clusters.md, or --help."""

from sedsep.jobs.slurm import main

main()
