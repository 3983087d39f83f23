# shellcheck shell=bash
# The environment of a recipe and its jobs; source it in the recipe's folder. An active
# environment that has sedsep is used as it is. Otherwise the checkout's own is, once it is built.
if ! command -v sedsep >/dev/null; then
  sedsep_tools=$(cd utils && pwd -P)/../tools
  if [[ ! -x $sedsep_tools/install.sh ]]; then
    echo "path.sh: there is no sedsep command. Activate the environment that it is installed in." >&2
    return 1
  fi
  "$sedsep_tools/install.sh" || return
  PATH=$sedsep_tools/venv/bin:$PATH
fi
export PATH=$PWD/utils:$PATH
export LC_ALL=C PYTHONUTF8=1
