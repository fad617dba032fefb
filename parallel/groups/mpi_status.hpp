/// Turns what an MPI call returns into an error.
#pragma once

#include <mpi.h>

#include <array>

#include "parallel/core/messages.hpp"

namespace heddle {

inline void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error("MPI failed: {}", text.data());
}

}  // namespace heddle
