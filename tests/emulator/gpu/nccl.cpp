#include <cuda_bf16.h>
#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <memory>
#include <random>
#include <set>

#include "tests/emulator/gpu/machine.hpp"
#include "tests/emulator/gpu/memory.hpp"
#include "tests/emulator/gpu/streams.hpp"
#include "tests/emulator/gpu/wires.hpp"

using namespace heddle::emulator;

/// It is never freed, since work that was cut off by an abort may still be in a stream.
struct ncclComm {
  int rank;
  int size;
  std::unique_ptr<Wires> wires;  ///< null once it has been destroyed or aborted
  std::atomic<ncclResult_t> state = ncclSuccess;
};

namespace {

constexpr std::string_view id_prefix = "heddle-emulated-nccl-";

std::atomic<const char*> last_error = "";

ncclResult_t fail(ncclResult_t status, const char* why) {
  last_error = why;
  return status;
}

int own_gpu() { return machine().gpus.at(current_device()); }

bool injected(const char* name) {
  return own_gpu() == machine().faulty_gpu && machine().nccl_fault.find(name) != std::string::npos;
}

void hang_if(const char* name) {
  while (injected(name)) pause();
}

size_t size_of(ncclDataType_t type) { return type == ncclFloat32 ? 4 : 2; }

std::span<std::byte> bytes_at(const void* start, size_t offset, size_t bytes) {
  return {static_cast<std::byte*>(const_cast<void*>(start)) + offset, bytes};
}

/// Every member's term of a sum, one after another. As on a ring, bf16 is rounded after each addition.
struct Sum {
  std::vector<std::byte> terms;
  std::span<std::byte> result;
  ncclDataType_t type;

  template <class T, class Add>
  void add_up(const Add& add) const {
    const size_t elements = result.size() / sizeof(T);
    const T* from = reinterpret_cast<const T*>(terms.data());
    T* const to = reinterpret_cast<T*>(result.data());
    for (size_t i = 0; i < terms.size() / sizeof(T); ++i) {
      to[i % elements] = i < elements ? from[i] : add(to[i % elements], from[i]);
    }
  }

  void finish() const {
    if (type == ncclFloat32) return add_up<float>(std::plus());
    add_up<__nv_bfloat16>(
        [](auto a, auto b) { return __float2bfloat16(__bfloat162float(a) + __bfloat162float(b)); });
  }
};

/// The calls between the outermost ncclGroupStart and its end, which all advance together.
struct Group {
  ncclComm* comm = nullptr;
  cudaStream_t stream = nullptr;
  std::list<Message> messages;
  std::vector<Sum> sums;
  bool fails = false;
  bool hangs = false;

  /// After a failure it stays in its stream until the communicator is aborted.
  bool advance() {
    if (comm->wires == nullptr) return true;
    if (fails) comm->state = fail(ncclSystemError, "the emulated network is down");
    if (hangs || comm->state != ncclSuccess) return false;
    std::set<int> busy;
    messages.remove_if([&](Message& message) {
      if (busy.contains(message.wire())) return false;
      const Message::State state = message.advance();
      if (state == Message::State::peer_gone) comm->state = fail(ncclRemoteError, "a peer has gone");
      if (state != Message::State::done) busy.insert(message.wire());
      return state == Message::State::done;
    });
    if (!messages.empty()) return false;
    for (const Sum& sum : sums) sum.finish();
    return true;
  }

  void add(bool sends, int peer, std::span<std::byte> bytes, const std::string& what) {
    messages.emplace_back(sends ? comm->wires->to(peer) : comm->wires->from(peer), sends, bytes, what);
  }

  /// Member i sums the bytes that start `i · step` into everybody's `from`.
  void add_sum(const void* from, size_t step, std::span<std::byte> to, ncclDataType_t type,
               const std::string& what) {
    Sum& sum = sums.emplace_back(Sum{std::vector<std::byte>(to.size() * comm->size), to, type});
    for (int peer = 0; peer < comm->size; ++peer) {
      add(true, peer, bytes_at(from, peer * step, to.size()), what);
      add(false, peer, std::span(sum.terms).subspan(peer * to.size(), to.size()), what);
    }
  }
};

// Not thread_local as in NCCL, since that is where the emulator keeps shared memory.
int depth = 0;
Group open_group;

/// Groups run one at a time in the order of their calls, whatever their communicators. That is the least that
/// NCCL_LAUNCH_ORDER_IMPLICIT allows, so an order that could deadlock does.
Moment after_last_group;

void submit_group() {
  auto group = std::make_shared<Group>(std::exchange(open_group, {}));
  if (group->comm == nullptr) return;
  if (++count("NCCL groups") > machine().nccl_sound_calls) {
    group->fails = injected("call-fails");
    group->hangs = injected("call-hangs");
  }
  Stream& stream = stream_of(group->stream);
  stream.end.include(after_last_group);
  submit(stream, [group] { return group->advance(); });
  after_last_group = stream.end;
}

void require_open(const ncclComm* comm) {
  if (comm->wires == nullptr) fault("an NCCL communicator was used after its end");
}

/// `add` puts the call in the open group, and is given its bytes and its description.
template <class Add>
ncclResult_t call(const char* name, size_t elements, ncclDataType_t type, ncclComm* comm, cudaStream_t stream,
                  const Add& add) {
  const std::unique_lock lock = enter();
  require_open(comm);
  if (comm->state != ncclSuccess) return comm->state;
  if (open_group.comm != nullptr && (open_group.comm != comm || open_group.stream != stream)) {
    fault("a group of NCCL calls is emulated only on one communicator and one stream");
  }
  open_group.comm = comm;
  open_group.stream = stream;
  add(elements * size_of(type),
      fmt::format("{} of {} {}", name, elements, type == ncclFloat32 ? "fp32" : "bf16"));
  if (depth == 0) submit_group();
  return ncclSuccess;
}

/// `own` is either apart from `whole` or, in place, exactly run number `index` of its `runs`.
void check_buffers(const void* whole, int runs, const void* own, int index, size_t bytes) {
  require_device(whole, bytes * runs, "NCCL's buffer");
  require_device(own, bytes, "NCCL's buffer");
  if (overlap(whole, bytes * runs, own, bytes) && own != bytes_at(whole, index * bytes, bytes).data()) {
    fault("NCCL's buffers overlap, and not as they must for a call in place");
  }
}

ncclResult_t transfer(bool sends, const void* start, size_t elements, ncclDataType_t type, int peer,
                      ncclComm* comm, cudaStream_t stream) {
  if (peer < 0 || peer >= comm->size) return fail(ncclInvalidArgument, "there is no such peer");
  return call("a transfer", elements, type, comm, stream, [&](size_t bytes, const std::string& what) {
    require_device(start, bytes, "NCCL's buffer");
    open_group.add(sends, peer, bytes_at(start, 0, bytes), what);
  });
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t status) {
  switch (status) {
    case ncclSuccess: return "no error";
    case ncclSystemError: return "system error";
    case ncclRemoteError: return "remote error";
    default: return "invalid usage";
  }
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_error; }

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  fmt::format_to(id->internal, "{}{}-{}", id_prefix, getpid(), std::random_device()());
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  if (rank < 0 || rank >= ranks ||
      !std::string_view(id.internal, sizeof id.internal).starts_with(id_prefix)) {
    return fail(ncclInvalidArgument, "there is no such rank or id");
  }
  if (injected("start-fails")) return fail(ncclSystemError, "the emulated network is down");
  hang_if("start-hangs");
  const char* host = std::getenv("NCCL_HOSTID");
  const Label place = label_of(fmt::format("{} {}", own_gpu(), host != nullptr ? host : ""));
  auto wires = std::make_unique<Wires>(id.internal, ranks, rank, place);
  if (std::ssize(std::set(wires->greetings().begin(), wires->greetings().end())) < ranks) {
    return fail(ncclInvalidUsage, "two ranks have the same GPU");
  }
  *comm = new ncclComm{rank, ranks, std::move(wires)};
  if (ranks > 1) run_neglected_work();
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  *state = comm->state;
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  std::unique_lock lock = enter();
  require_open(comm);
  wait_for(after_last_group, lock);
  comm->wires.reset();
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  const std::unique_lock lock = enter();
  require_open(comm);
  comm->wires.reset();
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  const std::unique_lock lock = enter();
  ++depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  const std::unique_lock lock = enter();
  if (depth == 0) return fail(ncclInvalidUsage, "no group is open");
  if (--depth == 0) submit_group();
  return ncclSuccess;
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t own_count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  return call("an all-gather", own_count, type, comm, stream, [&](size_t bytes, const std::string& what) {
    check_buffers(to, comm->size, from, comm->rank, bytes);
    for (int peer = 0; peer < comm->size; ++peer) {
      open_group.add(true, peer, bytes_at(from, 0, bytes), what);
      open_group.add(false, peer, bytes_at(to, peer * bytes, bytes), what);
    }
  });
}

ncclResult_t ncclReduceScatter(const void* from, void* to, size_t own_count, ncclDataType_t type,
                               ncclRedOp_t /*op*/, ncclComm_t comm, cudaStream_t stream) {
  return call("a reduce-scatter", own_count, type, comm, stream, [&](size_t bytes, const std::string& what) {
    check_buffers(from, comm->size, to, comm->rank, bytes);
    open_group.add_sum(from, bytes, bytes_at(to, 0, bytes), type, what);
  });
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t elements, ncclDataType_t type,
                           ncclRedOp_t /*op*/, ncclComm_t comm, cudaStream_t stream) {
  return call("an all-reduce", elements, type, comm, stream, [&](size_t bytes, const std::string& what) {
    check_buffers(from, 1, to, 0, bytes);
    open_group.add_sum(from, 0, bytes_at(to, 0, bytes), type, what);
  });
}

ncclResult_t ncclSend(const void* from, size_t elements, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return transfer(true, from, elements, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void* to, size_t elements, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return transfer(false, to, elements, type, peer, comm, stream);
}
