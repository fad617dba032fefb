#include "parallel/core/random.hpp"
#include "parallel/devices/arena.hpp"
#include "parallel/groups/cuda/nccl_group.hpp"
#include "parallel/groups/cuda/staged_group.hpp"
#include "parallel/groups/single_rank_group.hpp"
#include "tests/ranks/world.hpp"

namespace heddle {
namespace {

using enum Transfer::Direction;

constexpr std::array types{DType::fp32, DType::bf16};

/// Small whole numbers, whose sums over up to eight ranks are exact in either type.
std::vector<float> terms(Range ranks, Range elements) {
  std::vector<float> values(elements.size());
  for (int64_t i = 0; i < elements.size(); ++i) {
    for (int64_t rank = ranks.begin; rank < ranks.end; ++rank) {
      values[i] += static_cast<float>((rank + 1) * ((elements.begin + i) % 7));
    }
  }
  return values;
}

int own_gpu() {
  int count = 0;
  check(cudaGetDeviceCount(&count));
  return world().host().rank() % count;
}

std::unique_ptr<Group> make_group(const std::string& kind, CudaDevice& device) {
  const Communicator& ranks = world().everyone();
  if (kind == "nccl") return std::make_unique<NcclGroup>(device, ranks, ranks.rank(), world().job_abort());
  if (kind == "staged") return std::make_unique<StagedGroup>(device, ranks);
  return std::make_unique<SingleRankGroup>(device);
}

/// No test waits for the device between writing a tensor and the call that takes it, so a call that does not
/// follow the device's stream gets zeros.
class GpuGroup : public testing::TestWithParam<std::string> {
 protected:
  Tensor put(const std::vector<float>& values, DType type) {
    const Tensor tensor = arena.tensor(std::ssize(values), 1, type);
    write(device, values, tensor);
    return tensor;
  }

  Tensor own_terms(int64_t count, DType type) { return put(terms({rank, rank + 1}, {0, count}), type); }

  CudaDevice device{own_gpu()};
  std::unique_ptr<Group> group = make_group(GetParam(), device);
  const int rank = group->rank();
  const int size = group->size();
  Arena arena{device, 32 << 20, {"a test", ""}};
};

TEST_P(GpuGroup, AllReduceSumsAnyNumberOfElements) {
  for (const DType type : types) {
    for (const int64_t count : {0, 1, 5, 100'003}) {
      const Tensor tensor = own_terms(count, type);
      group->all_reduce(tensor).wait();
      EXPECT_TRUE(read(device, tensor) == terms({0, size}, {0, count})) << count;
    }
  }
}

TEST_P(GpuGroup, ReduceScatterAndAllGatherTakeTensorsOfBothTypesInPlaceOrApart) {
  std::vector<SplitTensor> tensors;
  for (const DType type : types) {
    for (const int64_t rows : {3, 0, 20'001, 1, 7000}) {
      const Tensor whole = own_terms(rows * size, type);
      const bool apart = rows % 2 == 0;
      tensors.push_back(
          {whole, apart ? arena.tensor(rows, 1, type) : whole.slice_rows(group->share(whole.rows))});
    }
  }
  group->reduce_scatter(tensors).wait();
  for (const auto& [whole, own] : tensors) {
    EXPECT_TRUE(read(device, own) == terms({0, size}, group->share(whole.rows))) << own.rows;
    if (own.rows % 2 == 0) device.zero(whole);
  }
  group->all_gather(tensors).wait();
  for (const auto& [whole, own] : tensors) {
    EXPECT_TRUE(read(device, whole) == terms({0, size}, {0, whole.rows})) << own.rows;
  }
}

/// Every rank lists its sends first, which would deadlock if they were started one by one.
TEST_P(GpuGroup, NeighboursSendToEachOtherAtOnceAndMessagesKeepTheirOrder) {
  std::vector<Transfer> transfers;
  for (const auto direction : {send, receive}) {
    for (const int step : {1, size - 1}) {
      const int peer = (direction == send ? rank + step : rank + size - step) % size;
      for (const int64_t count : {300'001, 0, 2}) {
        const DType type = types[count % 2];
        transfers.push_back(
            {direction, peer, direction == send ? own_terms(count, type) : arena.tensor(count, 1, type)});
      }
    }
  }
  group->send_receive(transfers).wait();
  for (const auto& [direction, peer, tensor] : transfers) {
    if (direction == send) continue;
    EXPECT_TRUE(read(device, tensor) == terms({peer, peer + 1}, {0, tensor.rows})) << peer;
  }
}

TEST_P(GpuGroup, ManyCallsMayBeUnderWayAtOnce) {
  std::vector<std::pair<Tensor, Pending>> calls;
  for (int64_t count = 2; count < 100; ++count) {
    const Tensor tensor = own_terms(count, DType::fp32);
    calls.emplace_back(tensor, group->all_reduce(tensor));
  }
  for (const auto& [tensor, pending] : calls) {
    pending.wait();
    EXPECT_EQ(read(device, tensor), terms({0, size}, {0, tensor.rows}));
  }
}

TEST_P(GpuGroup, SumsThatRoundHaveTheSameBitsOnEveryRankAndEveryTime) {
  std::vector<float> values(10'007);
  for (uint32_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(Random(rank).uniform(i));
  for (const DType type : types) {
    const auto sum = [&] {
      const Tensor tensor = put(values, type);
      group->all_reduce(tensor).wait();
      const std::vector<float> found = read(device, tensor);
      return std::string(reinterpret_cast<const char*>(found.data()), std::span(found).size_bytes());
    };
    const std::string first = sum();
    for (const std::string& second : world().everyone().all_gather(sum())) EXPECT_TRUE(second == first);
  }
}

/// A run picks kinds with --gtest_filter: `single` needs one rank, `staged` several, `nccl` a GPU for each.
INSTANTIATE_TEST_SUITE_P(By, GpuGroup, testing::Values("nccl", "staged", "single"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace heddle
