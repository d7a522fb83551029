#!/bin/sh
# Runs a program with four ranks on each node of a Slurm job, with the launcher's own NATS server:
#
#   go build -o bin/ ./cmd/rankfold ./examples/harmonic
#   sbatch --nodes=2 examples/launchers/slurm.sbatch bin/harmonic
#
# Nodes that do not share your home directory need RANKFOLD_SECRET exported before sbatch.
#
#SBATCH --job-name=rankfold
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=10
set -eu
exec srun --cpus-per-task="$SLURM_CPUS_ON_NODE" bin/rankfold run -n $((4 * SLURM_JOB_NUM_NODES)) -- "$@"
