# shellcheck shell=bash
# What the commands, the scripts and the tests need to know about this machine's GPUs. Source it.

# Prints how many GPUs a CUDA program started from here would see.
count_gpus() {
  local installed listed
  installed=$(nvidia-smi -L 2>/dev/null | grep -c '^GPU ') || true
  if [[ -v CUDA_VISIBLE_DEVICES ]]; then
    # CUDA reads the list up to its first entry that names no GPU.
    local entry entries
    listed=0
    IFS=', ' read -ra entries <<<"$CUDA_VISIBLE_DEVICES"
    for entry in "${entries[@]}"; do
      [[ $entry == GPU-* || $entry == MIG-* ]] || { [[ $entry =~ ^[0-9]+$ ]] && ((10#$entry < installed)); } || break
      listed=$((listed + 1))
    done
    ((installed > 0)) && installed=$listed
  fi
  echo "$installed"
}

# Succeeds if an MPS daemon already serves programs started from here.
mps_is_running() {
  [[ -e ${CUDA_MPS_PIPE_DIRECTORY:-/tmp/nvidia-mps}/control ]] &&
    echo get_server_list | timeout 10 nvidia-cuda-mps-control >/dev/null 2>&1
}

# Starts a private MPS daemon unless one is running. Pair it with stop_mps in an EXIT trap.
start_mps() {
  mps_is_running && return 0
  command -v nvidia-cuda-mps-control >/dev/null || return 1
  # Not under TMPDIR: the path of a Unix socket is limited to about 100 bytes.
  private_mps=$(mktemp -d /tmp/heddle-mps.XXXXXX) || return 1
  export CUDA_MPS_PIPE_DIRECTORY=$private_mps CUDA_MPS_LOG_DIRECTORY=$private_mps
  if nvidia-cuda-mps-control -d </dev/null >/dev/null; then
    # No trap runs on SIGKILL, so a process outside this session watches for that.
    # shellcheck disable=SC2016
    setsid -f bash -c 'source "$1"; clean_up_after "$2" "$3"' - "${BASH_SOURCE[0]}" $$ "$private_mps" \
      </dev/null >/dev/null 2>&1
    # The daemon serves only the visible GPUs, and numbers them from 0 for its clients.
    if [[ ${CUDA_VISIBLE_DEVICES:-} =~ ^[[:space:]]*[0-9] ]]; then
      CUDA_VISIBLE_DEVICES=$(seq -s, 0 $(($(count_gpus) - 1)))
    fi
    return 0
  fi
  rm -rf "$private_mps"
  unset private_mps CUDA_MPS_PIPE_DIRECTORY CUDA_MPS_LOG_DIRECTORY
  return 1
}

stop_mps() {
  [[ -n ${private_mps:-} ]] || return 0
  echo "quit -t 5" | timeout 20 nvidia-cuda-mps-control >/dev/null 2>&1 || true
  rm -rf "$private_mps"
  unset private_mps CUDA_MPS_PIPE_DIRECTORY CUDA_MPS_LOG_DIRECTORY
}

# A process that has ended counts as ended, even if its parent has not yet asked.
is_alive() { grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$1/status"; }

# clean_up_after PID FOLDER: if PID dies and leaves its daemon in FOLDER, ends its job and then the daemon.
clean_up_after() {
  local job
  private_mps=$2
  while [[ -d $private_mps ]] && is_alive "$1"; do sleep 0.5; done
  [[ -d $private_mps ]] || return 0
  if read -r job <"$private_mps/job" && kill -TERM "$job"; then
    for _ in {1..100}; do is_alive "$job" && sleep 0.2; done
  fi
  stop_mps
}

# share_gpus PES GPUS: gives each PE an equal share of its GPU's threads, unless the user chose one.
share_gpus() {
  local sharers=$((($1 + $2 - 1) / $2))
  export CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=${CUDA_MPS_ACTIVE_THREAD_PERCENTAGE:-$((sharers > 100 ? 1 : 100 / sharers))}
}

# Lets Open MPI 4 and 5 run as root, as in a container, and start more PEs than there are cores.
relax_open_mpi() {
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  export OMPI_MCA_rmaps_base_oversubscribe=1
  export PRTE_MCA_rmaps_default_mapping_policy=${PRTE_MCA_rmaps_default_mapping_policy:-:oversubscribe}
}
