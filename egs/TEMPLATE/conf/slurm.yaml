# What slurm.py asks of your cluster. An empty value leaves the cluster's default.
account:
partition:
constraint:
time:                 # minutes, H:MM:SS or D-H:MM:SS; training goes on in a new job when it is up
threads: 1            # cores for a job that asks for no number of its own
flags: []             # more options for sbatch, which override ours: [--qos=long, --exclude=node7]

# For jobs with GPUs, any key given here replaces the one above.
gpu:
  partition:
  gpu_type:           # a100 asks for --gres=gpu:a100:N
  threads: 4

warning_seconds: 180  # how long before the time limit a job is told to save
max_requeues: 100
disk_wait_seconds: 60 # how long the shared disk may take to show what a job wrote
