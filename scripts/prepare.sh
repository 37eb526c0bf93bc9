# shellcheck shell=bash
# Installs what is missing and configures builds, for the scripts in this folder. Source it.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
cd "$root" || exit
# shellcheck source=host/commands/gpus.sh
source host/commands/gpus.sh

say() { printf '== %s\n' "$*"; }
give_up() {
  printf '%s: %s\n' "$0" "$*" >&2
  exit 1
}

has_command() { command -v "$1" >/dev/null; }
has_header() { echo "#if !__has_include(<$1>)"$'\n#error\n#endif' | "${CXX:-c++}" -E -x c++ - >/dev/null 2>&1; }
has_module() { pkg-config --exists "$1" 2>/dev/null; }

# Whether the machine has what a Debian package would bring, from that package or from anywhere else.
provides() {
  case $1 in
    g++) has_command "${CXX:-c++}" ;;
    ninja-build) has_command ninja ;;
    openmpi-bin) has_command mpirun ;;
    libopenmpi-dev) has_command mpicxx && [[ $(mpicxx -E -x c++ - <<<'#include <mpi.h>' 2>/dev/null) ]] ;;
    mpich) has_command mpiexec.hydra ;;
    libmpich-dev) has_module mpich ;;
    iproute2) has_command ip ;;
    python3-pip) python3 -m pip --version >/dev/null 2>&1 ;;
    libhwloc-dev) has_module hwloc ;;
    libpmix-dev) has_module pmix ;;
    libucx-dev) has_module ucx ;;
    libfmt-dev) has_header fmt/format.h ;;
    libcli11-dev) has_header CLI/CLI.hpp ;;
    libgtest-dev) has_header gtest/gtest.h ;;
    libgmock-dev) has_header gmock/gmock.h ;;
    libboost-context-dev) [[ $("${CXX:-c++}" -print-file-name=libboost_context.so 2>/dev/null) == /* ]] ;;
    *) has_command "$1" ;;
  esac
}

apt_install() {
  local as_root=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::Retries=1)
  apt+=(-o Acquire::http::Timeout=20 -o DPkg::Lock::Timeout=120)
  [[ -z ${offline:-} ]] && has_command apt-get || return 1
  if ((EUID != 0)); then
    has_command sudo || return 1
    as_root=(sudo)
  fi
  say "Installing $*"
  if [[ -z ${package_lists:-} ]]; then
    package_lists=stale
    if "${as_root[@]}" "${apt[@]}" update --error-on=any; then package_lists=fresh; fi
  fi
  "${as_root[@]}" "${apt[@]}" install -y --no-install-recommends "$@" </dev/null >/dev/null && return 0
  # Neither step worked, so there is no network; do not wait for it again.
  [[ $package_lists == fresh ]] || offline=1
  return 1
}

# Sets the array `missing` to those of the packages that the machine lacks.
find_missing() {
  local package
  missing=()
  for package; do provides "$package" || missing+=("$package"); done
}

need() {
  find_missing "$@"
  ((${#missing[@]} == 0)) || apt_install "${missing[@]}" ||
    give_up "could not install: ${missing[*]}. Install them (these are their names on Debian and Ubuntu) and try again."
}

# As `need`, for what the work can do without.
want() {
  find_missing "$@"
  ((${#missing[@]} == 0)) || apt_install "${missing[@]}" ||
    say "Going on without ${missing[*]}; what needs them is skipped."
}

# pip_install FOLDER REQUIREMENT...: FOLDER appears only once it is whole.
pip_install() {
  local folder=$1
  shift
  [[ ! -d $folder ]] || return 0
  [[ -z ${offline:-} ]] || return 1
  need python3-pip
  say "Installing $* into ${folder#"$root/"}"
  rm -rf "$folder.partial"
  python3 -m pip install --quiet --retries 2 --no-compile --only-binary :all: --target "$folder.partial" "$@" &&
    mv "$folder.partial" "$folder"
}

# Puts nvcc on PATH: the machine's, or else NVIDIA's packages from PyPI, in the build folder.
need_cuda_toolkit() {
  local toolkit=$root/build/cuda-toolkit/nvidia/cu13 nvcc
  nvcc=$(type -P -- "${CUDACXX:-nvcc}" "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc" | head -n 1) || true
  # Distributions ship an nvcc that is older than Heddle needs.
  if [[ -z $nvcc || ! $("$nvcc" --version) =~ release\ (12\.[89]|1[3-9]\.) ]]; then
    pip_install "$root/build/cuda-toolkit" nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 \
      nvidia-cuda-crt==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 \
      nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-culibos==13.0.85 nvidia-nvtx==13.0.85 ||
      give_up "found no CUDA toolkit of version 12.8 or newer, and could not install one. Put its nvcc on PATH."
    # The wheels hold no links, and both CMake and nvcc look for these.
    ln -sfn lib "$toolkit/lib64"
    ln -sf libcudart.so.13 "$toolkit/lib/libcudart.so"
    ln -sf libnvrtc.so.13 "$toolkit/lib/libnvrtc.so"
    nvcc=$toolkit/bin/nvcc
  fi
  [[ $nvcc == "$(type -P nvcc)" ]] || PATH=$(dirname "$nvcc"):$PATH
}

# need_to_build PRESET
need_to_build() {
  need g++ cmake ninja-build pkg-config
  need libhwloc-dev libfmt-dev libcli11-dev libpmix-dev openmpi-bin libopenmpi-dev
  [[ $1 == cuda ]] || need libboost-context-dev python3
  need_cuda_toolkit
}

need_to_test() {
  need g++ pkg-config
  need libgtest-dev libgmock-dev python3 openmpi-bin
  want ccache git libucx-dev mpich libmpich-dev gdb iproute2
}

# The architecture of this machine's first GPU, or sm_90 without one.
one_architecture() {
  local capability
  capability=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | head -n 1) || true
  [[ $capability =~ ^([0-9]+)\.([0-9])$ ]] && echo "${BASH_REMATCH[1]}${BASH_REMATCH[2]}" || echo 90
}

# configure PRESET [CMAKE OPTION]...: quiet unless it fails.
configure() {
  local preset=$1 log
  shift
  [[ $preset != cuda ]] || set -- "-DCMAKE_CUDA_ARCHITECTURES=${CUDAARCHS:-$(one_architecture)}" "$@"
  log=$(cmake --preset "$preset" "$@" 2>&1) || give_up "$log"
}

# build PRESET [TARGET]...: one job a core, since more only costs memory.
build() {
  local preset=$1
  shift
  cmake --build --preset "$preset" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:-all}"
}
