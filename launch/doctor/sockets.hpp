/// What this process has sent over TCP. Neither MPI nor NCCL tells which transport it has chosen, but the
/// kernel does.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace heddle {

/// In bytes, over its open sockets, by the name of the network interface.
std::map<std::string, std::int64_t> sent_over_tcp();

/// Whether the host has an InfiniBand or RoCE adapter.
bool has_rdma_adapter();

}  // namespace heddle
