#include "launch/doctor/cluster_check.hpp"

#include <fmt/ranges.h>
#include <ifaddrs.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <sys/socket.h>

#include <nlohmann/json.hpp>

#include "model/backend/gpus.hpp"
#include "parallel/core/host.hpp"
#include "trainer/planning/stopwatch.hpp"
#include "trainer/self_test/self_test.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cores, threads, idle, allowed, crowded, numa_nodes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankFacts, host, build, cores, device, gpus_seen, ranks_on_host,
                                   flops_per_second, transport, over_tcp, has_rdma_adapter, fault)

namespace {

constexpr int64_t message_floats = 1 << 22;

std::string numeric_name(const sockaddr* address) {
  std::array<char, NI_MAXHOST> name{};
  if (address != nullptr)
    getnameinfo(address, sizeof(sockaddr_in6), name.data(), name.size(), nullptr, 0, NI_NUMERICHOST);
  return name.data();
}

std::string interface_of(int socket) {
  sockaddr_storage own{};
  socklen_t size = sizeof own;
  getsockname(socket, reinterpret_cast<sockaddr*>(&own), &size);
  std::string address = numeric_name(reinterpret_cast<sockaddr*>(&own));
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return address;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (numeric_name(entry->ifa_addr) == address) return entry->ifa_name;
  }
  return address;
}

/// The bytes that this process has sent over its open sockets, by network interface. Neither MPI nor NCCL
/// tells which transport it has chosen, but the kernel does.
std::map<std::string, int64_t> sent_over_tcp() {
  std::map<std::string, int64_t> sent;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.path().filename());
    tcp_info info{};
    socklen_t size = sizeof info;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) continue;
    sent[interface_of(descriptor)] += static_cast<int64_t>(info.tcpi_bytes_acked);
  }
  return sent;
}

/// Whether the host has an InfiniBand or RoCE adapter.
bool has_rdma_adapter() {
  std::error_code absent;
  return !fs::is_empty("/sys/class/infiniband", absent) && !absent;
}

/// Times ever larger GEMMs, until one takes long enough to measure.
double gemm_flops_per_second(const Backend& backend) {
  const Stopwatch stopwatch({}, *backend.device);
  const DType type = backend.kernels->traits().precision;
  for (int64_t side = 64;; side *= 2) {
    Arena memory(*backend.device, 3 * side * side * size_of(type), for_probing);
    const auto square = [&] { return memory.tensor(side, side, type); };
    const Gemm gemm{.a = square(), .b = square(), .out = square(), .transpose_b = true};
    const double seconds = stopwatch.seconds(side < 512 ? 0 : 0.1, [&] { backend.kernels->run(gemm); });
    if (seconds > 0.005 || side == 8192) return 2 * std::pow(side, 3) / seconds;
  }
}

/// Times and checks the collectives. Each rank contributes its number plus one.
class CollectiveBenchmark {
 public:
  CollectiveBenchmark(const World& world, const Backend& backend)
      : everyone_(world.everyone()),
        device_(*backend.device),
        group_(backend.make_group(everyone_)),
        stopwatch_(everyone_, device_),
        count_(round_up(message_floats, group_->size())),
        memory_(device_, 2 * (count_ * size_of(DType::fp32) + alignment), for_probing),
        send_buffer_(memory_.tensor(count_, 1, DType::fp32)),
        receive_buffer_(memory_.tensor(count_, 1, DType::fp32)) {}

  /// The interfaces over which a message to the next rank went, if it went by TCP.
  std::vector<std::string> tcp_interfaces() {
    std::map<std::string, int64_t> before = sent_over_tcp();
    send_to_next(count_);
    read(device_, receive_buffer_.slice_rows({0, 1}));
    everyone_.barrier();
    std::vector<std::string> used;
    for (const auto& [interface, bytes] : sent_over_tcp()) {
      if (bytes - before[interface] > send_buffer_.bytes() / 16) used.push_back(interface);
    }
    return used;
  }

  std::vector<CollectiveTime> time_all() {
    const int64_t ranks = group_->size();
    const auto sum = [=](int64_t) { return ranks * (ranks + 1) / 2; };
    const auto split_in = [&](Tensor whole, Tensor own, int64_t count) {
      return std::array{SplitTensor{whole.slice_rows({0, count}), own.slice_rows({0, count / ranks})}};
    };
    const auto gather = [&](int64_t n) {
      group_->all_gather(split_in(receive_buffer_, send_buffer_, n)).wait();
    };
    const auto scatter = [&](int64_t n) {
      group_->reduce_scatter(split_in(send_buffer_, receive_buffer_, n)).wait();
    };
    const auto reduce = [&](int64_t n) { group_->all_reduce(send_buffer_.slice_rows({0, n})).wait(); };
    const auto send = [&](int64_t n) { send_to_next(n); };
    return {time("all-gather", gather, receive_buffer_, [&](int64_t i) { return i / (count_ / ranks) + 1; }),
            time("reduce-scatter", scatter, receive_buffer_.slice_rows({0, count_ / ranks}), sum),
            time("all-reduce", reduce, send_buffer_, sum),
            time("to the next rank", send, receive_buffer_, [&](int64_t) { return neighbour(-1) + 1; })};
  }

 private:
  int neighbour(int step) const { return (group_->rank() + step + group_->size()) % group_->size(); }

  void send_to_next(int64_t count) {
    using enum Transfer::Direction;
    group_
        ->send_receive(std::array{Transfer{send, neighbour(1), send_buffer_.slice_rows({0, count})},
                                  Transfer{receive, neighbour(-1), receive_buffer_.slice_rows({0, count})}})
        .wait();
  }

  CollectiveTime time(const char* name, const std::function<void(int64_t count)>& call, Tensor result,
                      const std::function<int64_t(int64_t)>& expected) {
    write(device_, std::vector(count_, static_cast<float>(group_->rank() + 1)), send_buffer_);
    call(count_);
    const std::vector<float> found = read(device_, result);
    double wrong = 0;
    for (int64_t i = 0; i < std::ssize(found); ++i)
      wrong += std::abs(found[i] / static_cast<float>(expected(i)) - 1) < 1e-3 ? 0 : 1;
    device_.zero(send_buffer_);
    return {name, stopwatch_.seconds(0.02, [&] { call(group_->size()); }), send_buffer_.bytes(),
            stopwatch_.seconds(0.1, [&] { call(count_); }), max_over(everyone_, wrong) == 0};
  }

  const Communicator& everyone_;
  Device& device_;
  std::unique_ptr<Group> group_;
  Stopwatch stopwatch_;
  int64_t count_;
  Arena memory_;
  Tensor send_buffer_;
  Tensor receive_buffer_;
};

std::string transport_of(const Backend& backend, std::span<const std::string> tcp_interfaces,
                         bool same_host) {
  const bool nccl = backend.kind == DeviceKind::cuda && backend.ranks_per_gpu == 1;
  const std::string library = nccl ? "NCCL" : "MPI";
  if (!tcp_interfaces.empty())
    return fmt::format("{}, TCP on {}", library, fmt::join(tcp_interfaces, " and "));
  return library + (!same_host ? ", a fabric without TCP" : nccl ? ", within the host" : ", shared memory");
}

}  // namespace

ClusterReport check_ranks(const World& world, const Backend& backend, const Cores& cores,
                          const std::string& build) {
  const bool has_gpu = backend.kind == DeviceKind::cuda;
  RankFacts own{.host = host_name(),
                .build = build,
                .cores = cores,
                .device = has_gpu ? fmt::format("GPU {}, {}", backend.gpu, backend.device->name()) : "CPU",
                .gpus_seen = has_gpu ? static_cast<int>(find_gpus().usable.size()) : 0,
                .ranks_on_host = world.host().size(),
                .transport = "none",
                .has_rdma_adapter = has_rdma_adapter()};
  world.together([&] {
    own.flops_per_second = gemm_flops_per_second(backend);
    for (const DType precision : {DType::fp32, DType::bf16}) {
      if (has_gpu && own.fault.empty())
        own.fault = find_fault(*backend.device, *backend.kernels,
                               {precision, /*long_sequences=*/precision == DType::bf16})
                        .value_or("");
    }
  });

  ClusterReport report;
  if (world.size() > 1) {
    const std::string next_host =
        world.everyone().all_gather(own.host)[(world.everyone().rank() + 1) % world.size()];
    CollectiveBenchmark benchmark(world, backend);
    const std::vector<std::string> interfaces = benchmark.tcp_interfaces();
    own.over_tcp = !interfaces.empty();
    own.transport = transport_of(backend, interfaces, next_host == own.host);
    report.collectives = benchmark.time_all();
  }
  for (const std::string& text : world.everyone().all_gather(nlohmann::json(own).dump())) {
    report.ranks.push_back(nlohmann::json::parse(text));
  }
  return report;
}

}  // namespace heddle
