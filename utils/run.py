#!/usr/bin/env python3
"""Run jobs on this machine. See docs/clusters.md, or --help."""

from sedsep.jobs.local import main

main()
