#!/usr/bin/env bash
# A Ray head for this machine alone, until Ctrl-C. Arguments go to `ray start`, such as --num-cpus=4.
# Jobs inherit this shell's IFCKT_CONFIG and AWS_* variables.
set -euo pipefail

export RAY_AUTH_MODE=token
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 # on any system, Ray then listens on 127.0.0.1 alone
export RAY_JOB_STOP_WAIT_TIME_S=60 # a job that is stopped gets a minute to save
ray get-auth-token --generate >/dev/null
exec ray start --head --block --dashboard-host=127.0.0.1 --disable-usage-stats "$@"
