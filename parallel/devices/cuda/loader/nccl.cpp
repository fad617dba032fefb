/// Loads NCCL at its first call, so that the program runs on hosts without it as long as it needs none.
#include <nccl.h>

#include "parallel/devices/cuda/loader/lazy_symbols.hpp"

#define FORWARD(...) HEDDLE_FORWARD("libnccl.so", NCCL_MAJOR, __VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

ncclResult_t ncclGetVersion(int* version) { FORWARD(ncclGetVersion, version); }
const char* ncclGetErrorString(ncclResult_t status) { FORWARD(ncclGetErrorString, status); }
const char* ncclGetLastError(ncclComm_t comm) { FORWARD(ncclGetLastError, comm); }
ncclResult_t ncclGetUniqueId(ncclUniqueId* id) { FORWARD(ncclGetUniqueId, id); }
ncclResult_t ncclCommDestroy(ncclComm_t comm) { FORWARD(ncclCommDestroy, comm); }
ncclResult_t ncclGroupStart() { FORWARD(ncclGroupStart); }
ncclResult_t ncclGroupEnd() { FORWARD(ncclGroupEnd); }

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  FORWARD(ncclCommInitRank, comm, ranks, id, rank);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* status) {
  FORWARD(ncclCommGetAsyncError, comm, status);
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  FORWARD(ncclAllGather, from, to, count, type, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
  FORWARD(ncclReduceScatter, from, to, count, type, op, comm, stream);
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  FORWARD(ncclAllReduce, from, to, count, type, op, comm, stream);
}

ncclResult_t ncclSend(const void* from, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  FORWARD(ncclSend, from, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void* to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  FORWARD(ncclRecv, to, count, type, peer, comm, stream);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
