#!/usr/bin/env bash
# Start a one-node Slurm of your own on loopback, run a command with it, and stop it again.
# It has its own key, ports and state, and leaves any other Slurm alone.
#
# Usage: utils/private_slurm.sh [options] COMMAND...
#   --cpus N         cores that the node claims to have (default: 8)
#   --install BOOL   install Debian's Slurm and munge with apt if they are missing (default: false)
#
# The node also claims 32 GB and one GPU, so that requests for them can be tried.
#
# Example: utils/private_slurm.sh egs/mandarin_ema/run.sh --cmd slurm.sh --systems hmm
set -euo pipefail

cpus=8
install=false
. "$(dirname "$0")/../utils/parse_options.sh"
[ $# -ge 1 ] || usage
require_count --cpus "$cpus"
. "$utils/jobs.sh"

PATH=$PATH:/usr/sbin
if ! command -v munged >/dev/null || ! command -v slurmctld >/dev/null || ! command -v slurmd >/dev/null; then
  packages=(munge slurm-client slurmctld slurmd)
  $install || die "Slurm is not installed; add --install, or: apt-get install ${packages[*]}"
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" -eq 0 ] || as_root=(sudo "${as_root[@]}")
  log_info "installing ${packages[*]}"
  "${as_root[@]}" apt-get -qq update
  "${as_root[@]}" apt-get -qq install --no-install-recommends "${packages[@]}" >/dev/null
fi

# The daemons listen on the address of the host's name, whatever the configuration says.
host=$(hostname -s) user=$(id -un)
address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 { print $1 }')
[[ $address == 127.* ]] || die "the name $(hostname) is not a loopback address in /etc/hosts"
read -r controller_port node_port < <(python3 -c '
import socket, sys
servers = [socket.create_server((sys.argv[1], 0)) for _ in range(2)]
print(*(server.getsockname()[1] for server in servers))' "$address")

# Not under TMPDIR: a socket's name must be short, and slurm.conf cannot quote one.
dir=$(mktemp -d /tmp/pyaai-slurm.XXXXXX)
export SLURM_CONF=$dir/slurm.conf PYAAI_PRIVATE_SLURM=$dir
daemons=()

stop_daemons() {
  trap '' HUP INT TERM
  if $is_ready; then
    scancel --quiet --user "$user" || true
    for _ in $(seq 40); do
      [ -n "$(squeue --noheader)" ] || break
      sleep 0.25
    done
  fi
  kill ${daemons[@]+"${daemons[@]}"} 2>/dev/null || true
  wait
  rm -rf "$dir"
}
is_ready=false
trap stop_daemons EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

chmod 755 "$dir"
mkdir "$dir/state" "$dir/spool"
(umask 077 && head -c 128 /dev/urandom >"$dir/munge.key")
cat >"$SLURM_CONF" <<CONF
ClusterName=private
SlurmctldHost=$host($address)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$dir/munge.socket
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=500
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
KillWait=5
GresTypes=gpu
NodeName=$host NodeAddr=$address CPUs=$cpus RealMemory=32000 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES
CONF
echo "Name=gpu File=/dev/null" >"$dir/gres.conf"

# wait_until NAME COMMAND...: wait until COMMAND succeeds, or report that NAME did not start.
wait_until() {
  for _ in $(seq 150); do
    if "${@:2}" 2>/dev/null; then return; fi
    sleep 0.2
  done
  die "$1 did not start:"$'\n'"$(tail -n 5 "$dir"/*.log)"
}
is_node_idle() { [ "$(sinfo --noheader --format %t)" = idle ]; }

# In sessions of their own, so that Ctrl-C reaches the command while Slurm can still cancel jobs.
setsid munged --foreground --socket "$dir/munge.socket" --key-file "$dir/munge.key" \
  --pid-file "$dir/munged.pid" --seed-file "$dir/munged.seed" &>"$dir/munged.log" &
daemons+=($!)
wait_until munged test -S "$dir/munge.socket"
for daemon in slurmctld slurmd; do
  setsid "$daemon" -D &>"$dir/$daemon.log" &
  daemons+=($!)
done
wait_until Slurm is_node_idle
is_ready=true

"$@"
