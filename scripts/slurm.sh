#!/usr/bin/env bash
# Share one command among all the GPUs of several nodes. Submit it again to resume.
#   sbatch scripts/slurm.sh sample-posterior disk.ms --samples 360 --out out
# It also takes coverage, movie and train-prior. Every node must see the same files.
#SBATCH --job-name=scoreimg
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=01:00:00
set -euo pipefail

nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
export OMP_NUM_THREADS=4
srun torchrun --nnodes "$SLURM_NNODES" --nproc-per-node auto \
    --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" \
    --rdzv-endpoint "${nodes%%$'\n'*}:$((20000 + SLURM_JOB_ID % 10000))" \
    -m -- scoreimg "$@"
