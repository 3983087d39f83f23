#!/usr/bin/env bash
# Runs a recipe's stages. What differs between recipes is in conf/ and local/.
# ./run.sh --help lists the options.
set -euo pipefail

recipe_dir=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
# shellcheck source=utils/stages.sh
. "$recipe_dir/utils/stages.sh"

stage 0 obtain           # generate the mini corpus, or download the official one
stage 1 prepare          # read and check it into data/<set>/; runs local/data.sh if there is one
stage 2 mix              # mix soundscapes and separation tasks
stage 3 extract          # features and waveforms into HDF5 under dump/
stage 4 train-separator  # exp/separator_*/
stage 5 separate-sets    # the detection sets' sources into dump/sources/
stage 6 train-detector   # exp/detector_*/
stage 7 fuse             # early, middle, late or fine-tuned integration
stage 8 tune             # thresholds, filters and fusion weights, on the tuning set
stage 9 report           # exp/RESULTS.md, results.json and report.html
stage 10 pack            # exp/models/*.safetensors
