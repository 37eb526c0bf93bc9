# shellcheck shell=bash
# Lets a command line that was written for nvcc build for the emulator. Source it.

# Sets the array `translated` to the host compiler's form of the arguments.
translate_nvcc_options() {
  local words
  translated=()
  while (($#)); do
    # Bring the options that take a value to their two-word form.
    case $1 in
      -arch=* | -code=* | -gencode=* | -rdc=* | -cudart=* | -maxrregcount=* | -ccbin=* | -X*=* | -ftz=* | \
        -prec-*=* | -fmad=* | -default-stream=* | -diag-suppress=* | --gpu-*=* | --generate-code=* | \
        --relocatable-device-code=* | --cudart=* | --maxrregcount=* | --compiler-*=* | --linker-options=* | \
        --ptxas-options=* | --threads=* | --ftz=* | --prec-*=* | --fmad=* | --default-stream=* | \
        --diag-suppress=* | --Werror=* | --std=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
    esac
    case $1 in
      -Xcompiler | --compiler-options)
        read -ra words <<<"${2//,/ }"
        translated+=("${words[@]}")
        shift
        ;;
      -Xlinker | --linker-options) translated+=("-Wl,$2") && shift ;;
      -std | --std) translated+=("-std=$2") && shift ;;
      -o | -MF | -MT | -D | -I | -L | -include | -isystem) translated+=("$1" "$2") && shift ;;
      -default-stream | --default-stream)
        [[ $2 != per-thread ]] || translated+=(-DCUDA_API_PER_THREAD_DEFAULT_STREAM)
        shift
        ;;
      -dc | -dw | --device-c | --device-w | --compile) translated+=(-c) ;;
      -G | --device-debug | -lineinfo | --generate-line-info) translated+=(-g) ;;
      # These only steer the code for a GPU.
      -arch | -code | -gencode | -rdc | -cudart | -maxrregcount | -ccbin | -Xptxas | -Xcudafe | -Xnvlink | \
        -Xfatbin | -t | -ftz | -prec-* | -fmad | -diag-suppress | --gpu-* | --generate-code | --cudart | \
        --relocatable-device-code | --maxrregcount | --compiler-bindir | --ptxas-options | --threads | \
        --ftz | --prec-* | --fmad | --diag-suppress | --Werror) shift ;;
      -Werror) if [[ ${2:-} == all-warnings ]]; then shift; fi && translated+=(-Werror) ;;
      -expt-* | --expt-* | -extended-lambda | --extended-lambda | -use_fast_math | --use_fast_math | -dlto | \
        -Wno-deprecated-gpu-targets | -forward-unknown-* | --forward-unknown-* | -res-usage | --resource-usage) ;;
      # The emulator's library stands in for all of these.
      -lcuda | -lcudart | -lcudart_static | -lcudadevrt | -lnvidia-ml) ;;
      -ptx | --ptx | -cubin | --cubin | -fatbin | --fatbin | -dlink | --device-link)
        refuse "$1 asks for GPU code, which the emulator's heddle-cc does not make. Use the cuda preset's."
        ;;
      *) translated+=("$1") ;;
    esac
    (($#)) || refuse "the last option lacks its value."
    shift
  done
}
