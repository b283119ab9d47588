#!/bin/bash -l
# node.sh LEAVE_AT JOB: runs HTCondor on one node of an annex, until that Unix time at the latest.
leave_at=$1 job=$2
%%setup
set -eu
umask 077
own=$(mktemp -d "%%scratch/annex.XXXXXX")
mkdir "$own"/{log,spool,execute,lock,run,tokens,passwords}
chmod 755 "$own" "$own/execute"
# The logs outlive the node's scratch space.
trap 'cp -r "$own/log" "%%directory/log-$(hostname)"; rm -rf "$own"' EXIT

token=%%token
[ -z "$token" ] || cp "$token" "$own/tokens/pool"
folding=%%folding
[ -z "$folding" ] || for slot in $(seq 2 $(($(nproc --all) + 17))); do mkdir -p "$folding/slot$slot"; done

libexec=%%prefix/libexec
[ ! -d "$libexec/condor" ] || libexec=$libexec/condor
export CONDOR_CONFIG=$own/condor_config PATH=%%prefix/bin:%%prefix/sbin:$PATH
{
    printf '%s = %s\n' LOCAL_DIR "$own" LIBEXEC "$libexec" ANNEX_JOB "$job" ANNEX_FOLDING_HOME "$folding"
    cat %%directory/condor_config
} >"$CONDOR_CONFIG"

minutes=$(((leave_at - $(date +%s)) / 60))
[ "$minutes" -gt 0 ] || { echo "the set-up used up the wall time" >&2; exit 1; }
condor_master -f -r "$minutes" &
master=$!
trap 'kill -TERM $master 2>/dev/null || true' TERM HUP INT
while kill -0 $master 2>/dev/null; do wait $master || true; done
