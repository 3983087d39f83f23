# shellcheck shell=bash disable=SC2034
# Where jobs run. Change the default below, or choose for one run: cmd_backend=slurm ./run.sh
#
# Each launcher is called as `$cmd [options] [JOB=1:N] log command...`, so a site's own Kaldi
# launcher ("queue.pl --mem 4G") fits here too. The stages add --gpu, --num-threads and
# --num-nodes themselves. docs/clusters.md lists the options.
cmd_backend=${cmd_backend:-local}

case $cmd_backend in
  local)
    train_cmd="run.py"  # preparation on the CPU: mixing, extraction
    cuda_cmd="run.py"   # training
    decode_cmd="run.py" # separation and decoding
    ;;
  slurm)
    # Account, partitions and time limit are in conf/slurm.yaml. The stages ask for the memory
    # that they need; to choose it yourself, add an option such as --mem 20G.
    train_cmd="slurm.py --config conf/slurm.yaml"
    cuda_cmd="slurm.py --config conf/slurm.yaml"
    decode_cmd="slurm.py --config conf/slurm.yaml"
    ;;
  *)
    echo "cmd.sh: cmd_backend is '$cmd_backend'; it must be local or slurm." >&2
    exit 2
    ;;
esac
