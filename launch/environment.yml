# What heddle is built against where there is no root. launch/setup installs it at build/conda.
# It leaves Open MPI out if an mpicc is on the PATH, and adds CUDA and NCCL if they are wanted.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The newest that every nvcc 12 takes, and the C library of RHEL 8.
  - gxx=12
  - sysroot_linux-64=2.28
  - binutils
  - cmake
  - ninja
  - pkg-config
  - openmpi=4.1
  - hdf5=1.14.*=nompi*
  # Later ones have moved the Boost.Process that Debian has.
  - libboost-devel=1.85
  - onednn=3.*=omp*
  - libsentencepiece
  - libhwy
  - fmt
  - nlohmann_json
  - zlib
  - xxhash
  - icu
  - libarchive
  - expat
  - eigen
  # For the tests.
  - gtest
  - gmock
  - rapidcheck
  - patchelf
  - bzip2
  - xz
  - zip
  - zstd
