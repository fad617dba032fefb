# shellcheck shell=bash
# The part of launch/setup that needs no root: environments from conda-forge.

find_conda() { command -v micromamba || command -v mamba || printenv CONDA_EXE || command -v conda; }

# conda_environment PREFIX: makes it hold what standard input, an environment file, lists.
# That file's copy is made last, so an environment that is stale or half made is made again.
conda_environment() {
  local prefix=$1 wanted=$1.yml conda
  cat >"$wanted"
  cmp -s "$wanted" "$prefix/environment.yml" && return
  conda=$(find_conda) || fail "without root, the libraries come from conda-forge, and there is no micromamba," \
    "mamba or conda. Load the cluster's module for one of them, or install micromamba, which is a single file:" \
    "https://mamba.readthedocs.io"
  echo "Installing the packages of $wanted" >&2
  rm -rf "$prefix"
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$conda" env create --quiet --prefix "$prefix" --file "$wanted" ||
    fail "could not install the packages of $wanted"
  cp "$wanted" "$prefix/environment.yml"
}

# The major version of the nvcc on the PATH, if there is one.
cuda_on_path() { if has nvcc; then nvcc --version | sed -nE 's/.*release ([0-9]+)\..*/\1/p'; fi; }

# The NCCL that a module names, if it is new enough.
nccl_of_module() {
  local folder=${NCCL_ROOT:-${NCCL_HOME-}} minor
  [[ -f $folder/include/nccl.h && -n $folder ]] || return 0
  minor=$(sed -n 's/^#define NCCL_MINOR //p' "$folder/include/nccl.h")
  if ((minor >= 26)); then echo "$folder"; else echo "Passing over $folder, whose NCCL is older than 2.26" >&2; fi
}

# Sets mpicc, nvcc and nccl to what the cluster's modules offer, and cuda, unless it is set, to their major version.
# What an earlier run chose stands, so that a shell without the modules builds the same program.
find_modules() {
  local earlier='' loaded
  loaded=$(command -v mpicc || true)
  mpicc=$loaded
  if [[ -f $build/modules ]]; then
    { read -r mpicc && read -r nvcc && read -r nccl && read -r earlier; } <"$build/modules"
    [[ $loaded == @(|"$mpicc"|"$prefix"/*) ]] || echo "Passing over $loaded, since build/ has another MPI; delete it to choose again" >&2
  fi
  cuda=${cuda:-${earlier:-$(cuda_on_path)}}
  if ((cuda > 0 && cuda < 12)); then echo "Passing over CUDA $cuda, which is too old; --cuda 12 installs a newer one" >&2; fi
  ((cuda >= 12)) || cuda=0
  [[ $cuda != "$earlier" ]] || return 0
  nvcc='' nccl=$(nccl_of_module)
  if [[ $cuda == "$(cuda_on_path)" ]]; then nvcc=$(command -v nvcc); fi
  rm -rf "$build"/CMake{Cache.txt,Files}
}

# Installs at $build/conda what heddle needs and the modules lack. It puts its tools on the PATH, and the
# arguments that build against it in front of cmake_arguments.
use_conda() {
  local prefix=$build/conda mpicc nvcc nccl more=() arguments
  find_modules
  if ((cuda)); then
    more+=("cuda-version=$cuda" gcc=12) # the newest compiler that every nvcc 12 takes
    [[ -n $nvcc ]] || more+=(cuda-nvcc cuda-cudart-static cuda-nvtx-dev libcublas-dev)
    [[ -n $nccl ]] || more+=('nccl>=2.26')
  fi
  # A login node has no driver, which CUDA's packages would otherwise ask for.
  CONDA_OVERRIDE_CUDA=$cuda.99 conda_environment "$prefix" < <(
    sed "${mpicc:+/- openmpi/d}" "$root/launch/environment.yml"
    for package in "${more[@]}"; do echo "  - $package"; done
  )
  printf '%s\n' "$mpicc" "$nvcc" "$nccl" "$cuda" >"$build/modules"

  if [[ -z $mpicc ]]; then
    # It would complain, on every rank, of each network that the host has no library for.
    printf '#!/usr/bin/env bash\nOMPI_MCA_mca_base_component_show_load_errors=0 exec %q "$@"\n' "$prefix/bin/mpirun" \
      >"$build/mpirun"
    chmod +x "$build/mpirun"
  fi
  mpicc=${mpicc:-$prefix/bin/mpicc}
  echo "Building against $prefix, with the MPI of $mpicc" >&2
  # An RPATH comes before LD_LIBRARY_PATH, where a module may have put an older C++ library. A module's MPI needs
  # the host's own libraries, which this linker does not see.
  arguments=("-DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags,--allow-shlib-undefined"
    "-DCMAKE_C_COMPILER=$prefix/bin/gcc" "-DCMAKE_CXX_COMPILER=$prefix/bin/g++" "-DCMAKE_PREFIX_PATH=$prefix"
    "-DMPI_C_COMPILER=$mpicc" "-DHDF5_ROOT=$prefix" -DHEDDLE_CUDA=OFF)
  if ((cuda)); then
    nvcc=${nvcc:-$prefix/bin/nvcc}
    arguments+=(-DHEDDLE_CUDA=ON "-DCMAKE_CUDA_COMPILER=$nvcc" "-DCUDAToolkit_ROOT=${nvcc%/*/*}"
      "-DCMAKE_CUDA_HOST_COMPILER=$prefix/bin/g++" "-DNCCL_ROOT=${nccl:-$prefix}")
  fi
  cmake_arguments=("${arguments[@]}" "${cmake_arguments[@]}")
  PATH=$prefix/bin:$PATH
}
