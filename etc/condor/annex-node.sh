#!/bin/bash -l
# node.sh LEAVE_AT JOB: runs HTCondor on one node of an annex, until that Unix time at the latest.
leave_at=$1 job=$2
set -e
trap 'echo "the annex gives up on $(hostname): this failed: $BASH_COMMAND" >&2' ERR
%%setup
set -u
umask 077
own=$(mktemp -d "%%scratch/annex.XXXXXX")
mkdir "$own"/{spool,execute,lock,run,tokens,passwords}
chmod 755 "$own" "$own/execute"
trap 'rm -rf "$own"' EXIT
log=%%directory/log-$(hostname)
mkdir -p "$log"

token=%%token
[ -z "$token" ] || cp "$token" "$own/tokens/pool"
folding=%%folding
[ -z "$folding" ] || for slot in $(seq 2 $(($(nproc --all) + 17))); do mkdir -p "$folding/slot$slot"; done

libexec=%%prefix/libexec
[ ! -d "$libexec/condor" ] || libexec=$libexec/condor
export CONDOR_CONFIG=$own/condor_config PATH=%%prefix/bin:%%prefix/sbin:$PATH
{
    printf '%s = %s\n' LOCAL_DIR "$own" LOG "$log" LIBEXEC "$libexec" ANNEX_JOB "$job" ANNEX_FOLDING_HOME "$folding"
    cat %%directory/condor_config
} >"$CONDOR_CONFIG"

minutes=$(((leave_at - $(date +%s)) / 60))
[ "$minutes" -gt 0 ] || { echo "the set-up used up the wall time" >&2; exit 1; }
condor_master -f -r "$minutes" &
master=$!
trap 'kill -TERM $master 2>/dev/null || true' TERM HUP INT
while kill -0 $master 2>/dev/null; do wait $master || true; done
