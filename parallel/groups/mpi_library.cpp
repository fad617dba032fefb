#include "parallel/groups/mpi_library.hpp"

#include <mpi.h>

#include <array>
#include <sstream>

#include "parallel/core/messages.hpp"

namespace heddle {

MpiLibrary mpi_library() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string description = text.data();
  std::istringstream words(description.substr(0, description.find_first_of(",\n")));
  std::string name;
  for (std::string word; words >> word;) {
    if (word != "Version:") name += (name.empty() ? "" : " ") + word;
  }
#ifdef OPEN_MPI
  return {name, MpiLibrary::Family::open_mpi, OMPI_MAJOR_VERSION};
#else
  const bool is_crays = description.find("CRAY") != std::string::npos;
  return {name, is_crays ? MpiLibrary::Family::cray_mpich : MpiLibrary::Family::mpich};
#endif
}

/// One thread at a time calls MPI, but Open MPI's UCX layer is safe for that only with MPI_THREAD_MULTIPLE.
void start_mpi() {
  int granted = 0;
  if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &granted) != MPI_SUCCESS)
    throw Error("MPI did not start");
  if (granted < MPI_THREAD_SERIALIZED) throw Error("this MPI cannot be called from a second thread");
}

void end_mpi() { MPI_Finalize(); }

}  // namespace heddle
