# shellcheck shell=bash
# Where the official corpora lie, for --corpus full. `downloads` has stage 0 fetch a corpus into
# the work directory. The environment overrides these: DESED=/corpora/desed ./run.sh --corpus full
export DESED=${DESED:-downloads}
export FUSS=${FUSS:-downloads}
# A folder with the authors' FUSS_DESED_2_*_list.txt. Without it, stage 2 draws its own pairs.
export DESED_FUSS_LISTS=${DESED_FUSS_LISTS:-}
