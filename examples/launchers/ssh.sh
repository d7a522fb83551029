#!/bin/sh
# Runs a program on several hosts through ssh, with the launcher's own NATS server:
#
#   go build -o bin/ ./cmd/rankfold ./examples/harmonic
#   examples/launchers/ssh.sh a,b 8 bin/harmonic
#
# ssh must log in without a prompt, and each host must see this directory at the same path.
set -eu
[ $# -ge 3 ] || { echo "usage: $0 HOSTS RANKS PROGRAM [ARGS]" >&2; exit 2; }
hosts=$1 ranks=$2
shift 2
exec bin/rankfold run --hosts "$hosts" -n "$ranks" --tag -- "$@"
