# shellcheck shell=bash
# The folder that holds development_audio/, development_annotation/ and development_folds/.
# The environment overrides these: MAESTRO_REAL=/corpora/maestro MAESTRO_FOLD=2 ./run.sh
export MAESTRO_REAL=${MAESTRO_REAL:-downloads}
# Which of the five official folds to use.
export MAESTRO_FOLD=${MAESTRO_FOLD:-1}
