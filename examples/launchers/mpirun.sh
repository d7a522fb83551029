#!/bin/sh
# Runs a program under Open MPI's mpirun, on a NATS server that you run. No MPI library is linked.
#
#   go build -o bin/ ./examples/harmonic
#   nats-server --addr 127.0.0.1 &
#   RANKFOLD_NATS_URL=nats://127.0.0.1:4222 examples/launchers/mpirun.sh -n 4 bin/harmonic
#
# All arguments go to mpirun.
set -eu
: "${RANKFOLD_NATS_URL:?must name a NATS server that every rank can reach}"
# Pass on our variables by name, which keeps their values off this command line.
for name in $(awk 'BEGIN { for (name in ENVIRON) if (name ~ /^RANKFOLD_[A-Z_]+$/) print name }'); do
	set -- -x "$name" "$@"
done
exec mpirun --bind-to none "$@"
