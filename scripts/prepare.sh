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
    g++-aarch64-linux-gnu) has_command aarch64-linux-gnu-g++ ;;
    qemu-user) has_command qemu-aarch64 ;;
    ninja-build) has_command ninja ;;
    openmpi-bin) has_command mpirun ;;
    # openmpi-bin brings mpicxx, but not the header.
    libopenmpi-dev) CXX=mpicxx has_header mpi.h ;;
    mpich) has_command mpiexec.hydra ;;
    libmpich-dev) has_module mpich ;;
    iproute2) has_command ip ;;
    python3-pip) python3 -m pip --version >/dev/null 2>&1 ;;
    python3-venv) python3 -c 'import ensurepip' 2>/dev/null ;;
    python3-dev) has_header "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ;;
    libhwloc-dev) has_module hwloc ;;
    libpmix-dev) has_module pmix ;;
    libucx-dev) has_module ucx ;;
    libfmt-dev) has_header fmt/format.h ;;
    libcli11-dev) has_header CLI/CLI.hpp ;;
    libgtest-dev) has_header gtest/gtest.h ;;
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

# unpack_packages FOLDER [APT OPTION]... PACKAGE...: the files of Debian's packages, and of those that they need
# and the machine lacks. The machine's own stay as they are. FOLDER appears only once it is whole.
unpack_packages() {
  local folder=$1 work=$1.partial apt options=() package
  shift
  [[ ! -d $folder ]] || return 0
  [[ -z ${offline:-} ]] && has_command apt-get || return 1
  while [[ $1 == -* ]]; do options+=("$1") && shift; done
  say "Fetching $* into ${folder#"$root/"}"
  rm -rf "$work"
  mkdir -p "$work"/{lists,cache/archives}/partial "$work/files"
  apt=(apt-get -qq "${options[@]}" -o APT::Sandbox::User="$(id -un)" -o Dir::State::Lists="$work/lists"
    -o Dir::Cache="$work/cache" -o Debug::NoLocking=true)
  "${apt[@]}" update && "${apt[@]}" install -y --download-only --no-install-recommends "$@" >/dev/null || return
  for package in "$work"/cache/archives/*.deb; do
    [[ ! -e $package ]] || dpkg-deb --extract "$package" "$work/files" || return
  done
  mv "$work/files" "$folder" && rm -rf "$work"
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

# pip_install_cuda FOLDER REQUIREMENT...: makes a toolkit of NVIDIA's packages, at FOLDER/nvidia/cu13.
pip_install_cuda() {
  local toolkit=$1/nvidia/cu13 library
  pip_install "$@" || return
  # The wheels hold no links, and both CMake and nvcc look for these.
  ln -sfn lib "$toolkit/lib64"
  for library in "$toolkit"/lib/lib*.so.13; do ln -sf "${library##*/}" "${library%.13}"; done
}

# nvcc_is_at_least NVCC MAJOR MINOR
nvcc_is_at_least() {
  [[ $("$1" --version 2>/dev/null) =~ release\ ([0-9]+)\.([0-9]+) ]] &&
    ((BASH_REMATCH[1] * 100 + BASH_REMATCH[2] >= $2 * 100 + $3))
}

# CUDA 13.0 on PyPI: what runs on the machine that builds, and what is for the one that runs.
cuda_compiler=(nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88)
cuda_libraries=(nvidia-cuda-crt==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85
  nvidia-cuda-culibos==13.0.85 nvidia-nvtx==13.0.85)

machines_nvcc=$(type -P -- "${CUDACXX:-nvcc}" "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc" | head -n 1) || true

# need_cuda_toolkit MAJOR MINOR: puts an nvcc on PATH that is at least so new: the machine's, or else
# NVIDIA's packages from PyPI, in the build folder.
need_cuda_toolkit() {
  local nvcc=$machines_nvcc
  # Distributions ship an nvcc that is older than Heddle needs.
  if ! nvcc_is_at_least "$nvcc" "$@"; then
    pip_install_cuda "$root/build/cuda-toolkit" "${cuda_compiler[@]}" "${cuda_libraries[@]}" nvidia-cuda-nvrtc==13.0.88 ||
      give_up "found no CUDA toolkit of version $1.$2 or newer, and could not install one. Put its nvcc on PATH."
    nvcc=$root/build/cuda-toolkit/nvidia/cu13/bin/nvcc
  fi
  [[ -z ${CUDACXX:-} ]] || CUDACXX=$nvcc
  [[ $nvcc == "$(type -P nvcc)" ]] || PATH=$(dirname "$nvcc"):$PATH
}

# need_to_build PRESET
need_to_build() {
  need g++ cmake ninja-build pkg-config
  need libhwloc-dev libfmt-dev libcli11-dev libpmix-dev openmpi-bin libopenmpi-dev
  if [[ $1 == cuda ]]; then
    need_cuda_toolkit 12 8
  else
    need libboost-context-dev
    need_cuda_toolkit 13 0
  fi
}

need_to_test() {
  need g++ pkg-config
  need libgtest-dev python3 openmpi-bin libopenmpi-dev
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
