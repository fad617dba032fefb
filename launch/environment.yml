# What heddle is built against where there is no root. launch/setup installs it at build/conda.
# It leaves Open MPI out if an mpicc is on the PATH, and adds CUDA and NCCL if they are wanted.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx
  # The C library of RHEL 8.
  - sysroot_linux-64=2.28
  - binutils
  - cmake
  - ninja
  - pkg-config
  # Later ones leave the ranks no time to save after Ctrl-C.
  - openmpi=4.1
  - hdf5=*=nompi*
  - libboost-devel
  - libhwloc
  # hwloc.pc names it.
  - libxml2-devel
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
