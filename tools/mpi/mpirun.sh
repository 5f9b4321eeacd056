#!/usr/bin/env bash
# Usage: tools/bazel run --run_under='//tools/mpi:mpirun -n RANKS' TARGET
# Runs ranks on this machine alone: they talk through shared memory, and every listener is on
# loopback. For several machines use Open MPI's own mpirun.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm OMPI_MCA_osc=sm OMPI_MCA_coll=^ucc
export PRTE_MCA_plm_ssh_agent=false
export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
# By name, since LD_PRELOAD cannot hold a path with a space in it.
export LD_LIBRARY_PATH=$here${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}libloopback.so

exec "$(<"$here/prefix.txt")/bin/mpirun" --oversubscribe --bind-to none "$@"
