#include <unistd.h>

#include <fstream>

#include "parallel/devices/cpu_device.hpp"
#include "parallel/groups/mpi_group.hpp"
#include "tests/ranks/world.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

/// Small whole numbers, whose sums are exact in either type.
float term(int rank, int64_t i) { return static_cast<float>((rank + 1) * (i % 7)); }

/// The type, and the number of hosts that the ranks are taken to lie on, in turn.
class Groups : public testing::TestWithParam<std::tuple<DType, int>> {
 protected:
  Tensor own_terms(int64_t count) {
    Tensor tensor{nullptr, std::get<DType>(GetParam()), count, 1};
    tensor.data = buffers.emplace_back(host.allocate(tensor.bytes() + 1, {})).get();
    std::vector<float> values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = term(group.rank(), i);
    write(host, values, tensor);
    return tensor;
  }

  std::vector<float> sums(Range range) const {
    std::vector<float> values(range.size());
    for (int64_t i = 0; i < range.size(); ++i) {
      for (int rank = 0; rank < group.size(); ++rank) values[i] += term(rank, range.begin + i);
    }
    return values;
  }

  MpiGroup group{
      world().everyone().on_host(world().everyone().rank() % std::get<int>(GetParam())).in_background()};
  CpuDevice host;
  std::vector<Buffer> buffers;
};

TEST_P(Groups, AllReduceSumsAnyNumberOfElements) {
  for (const int64_t count : {0, 1, 5, 1000003}) {
    const Tensor tensor = own_terms(count);
    group.all_reduce(tensor).wait();
    EXPECT_TRUE(read(host, tensor) == sums({0, count})) << count;
  }
}

TEST_P(Groups, ReduceScatterThenAllGatherSumsManyTensorsInPlaceOrNot) {
  std::vector<SplitTensor> tensors;
  for (const int64_t rows : {3, 0, 100001, 1, 70000}) {
    const Tensor whole = own_terms(rows * group.size());
    tensors.push_back({whole, rows % 2 == 0 ? own_terms(rows) : whole.slice_rows(group.share(whole.rows))});
  }
  group.reduce_scatter(tensors).wait();
  for (const auto& [whole, own] : tensors) {
    EXPECT_TRUE(read(host, own) == sums(group.share(whole.rows))) << own.rows;
  }
  group.all_gather(tensors).wait();
  for (const auto& [whole, own] : tensors) {
    EXPECT_TRUE(read(host, whole) == sums({0, whole.rows})) << own.rows;
  }
}

TEST_P(Groups, ManyCallsAreUnderWayAtOnceAndEndInAnyOrder) {
  std::vector<std::pair<Tensor, Pending>> calls;
  for (const int64_t count : {3000000, 7, 0, 500000}) {
    const Tensor tensor = own_terms(count);
    calls.emplace_back(tensor, group.all_reduce(tensor));
  }
  const int next = (group.rank() + 1) % group.size();
  const int previous = (group.rank() + group.size() - 1) % group.size();
  const Tensor inbox = own_terms(7);
  group
      .send_receive(std::array{Transfer{Transfer::Direction::send, next, own_terms(7)},
                               Transfer{Transfer::Direction::receive, previous, inbox}})
      .wait();
  EXPECT_EQ(read(host, inbox)[1], term(previous, 1));
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    call->second.wait();
    EXPECT_TRUE(read(host, call->first) == sums({0, call->first.rows})) << call->first.rows;
  }
}

/// The first rank calls nothing until the others have their sums, which need its terms.
TEST_P(Groups, ACallGoesOnWhileItsRankDoesSomethingElse) {
  const Scratch own_folder;
  const std::filesystem::path folder = world().everyone().all_gather(own_folder.path().string()).front();
  const Tensor tensor = own_terms(10000000);
  const Pending sum = group.all_reduce(tensor);
  for (int other = 1; group.rank() == 0 && other < group.size(); ++other) {
    while (!std::filesystem::exists(folder / std::to_string(other))) usleep(1000);
  }
  sum.wait();
  std::ofstream(folder / std::to_string(group.rank())).flush();
  EXPECT_TRUE(read(host, tensor) == sums({0, tensor.rows}));
  world().everyone().barrier();
}

INSTANTIATE_TEST_SUITE_P(In, Groups,
                         testing::Combine(testing::Values(DType::fp32, DType::bf16), testing::Values(1)));
INSTANTIATE_TEST_SUITE_P(OnSeveralHosts, Groups,
                         testing::Combine(testing::Values(DType::fp32, DType::bf16), testing::Values(2, 3)));

/// In fp32, 2^24 + 1 is 2^24, so the sum tells in which order its terms have met.
TEST(HostsOfAGroup, SumTheirOwnTermsFirst) {
  const Communicator& everyone = world().everyone();
  if (everyone.size() % 2 != 0) return;
  const int half = everyone.size() / 2;
  MpiGroup group(everyone.on_host(everyone.rank() / half));
  float term = everyone.rank() == 0                                     ? 0x1p24F
               : everyone.rank() == half || everyone.rank() == half + 1 ? 1
                                                                        : 0;
  group.all_reduce({reinterpret_cast<std::byte*>(&term), DType::fp32, 1, 1}).wait();
  EXPECT_EQ(term, 0x1p24F + 2);
}

TEST(HostCollectives, BroadcastReduceAndFindTheFirstRankThatDiffers) {
  const Communicator& everyone = world().everyone();
  const int rank = everyone.rank();
  EXPECT_EQ(everyone.broadcast(std::string(1000 * rank, 'x'), 2), std::string(2000, 'x'));
  EXPECT_EQ(max_over(everyone, rank), everyone.size() - 1);
  EXPECT_EQ(everyone.ask_root(std::to_string(rank), [](const std::string& text) { return text + '!'; }),
            std::to_string(rank) + '!');
  EXPECT_FALSE(find_disagreement(everyone, "alike"));
  const Disagreement found = find_disagreement(everyone, rank < 2 ? "a" : std::to_string(rank)).value();
  EXPECT_EQ(std::tie(found.of_rank_0, found.rank, found.of_that_rank), std::tuple("a", 2, "2"));
}

TEST(Huge, ABroadcastOfMoreThanTwoToThe31ElementsArrivesWhole) {
  const size_t count = (size_t{1} << 31) + 5;
  std::string text;
  if (world().leads()) text = std::string(count - 1, 'a') + 'z';
  text = world().everyone().broadcast(std::move(text));
  EXPECT_EQ(text.size(), count);
  EXPECT_EQ(text.find_first_not_of('a'), count - 1);
}

TEST(Together, AnErrorOnOneRankIsThrownOnAllWithItsRank) {
  const auto fail_on_one = [] {
    if (world().everyone().rank() == 1) throw Error("no luck");
  };
  EXPECT_THAT([&] { world().together(fail_on_one); }, Refuses<SharedError>("rank 1: no luck"));
}

TEST(Huge, AMessageOfMoreThanTwoToThe31ElementsArrivesWhole) {
  MpiGroup group(world().everyone());
  if (group.rank() > 1) return;
  Tensor tensor{nullptr, DType::bf16, (int64_t{1} << 31) + 5, 1};
  const Buffer memory = CpuDevice().allocate(tensor.bytes(), {});
  tensor.data = memory.get();
  const bool sends = group.rank() == 0;
  const std::array marked{int64_t{0}, int64_t{1} << 29, int64_t{1} << 30, tensor.rows - 1};
  for (const int64_t i : marked) tensor.row<BFloat16>(i)->bits = sends ? i % 1001 + 1 : 0;
  group
      .send_receive(std::array{
          Transfer{sends ? Transfer::Direction::send : Transfer::Direction::receive, sends ? 1 : 0, tensor}})
      .wait();
  for (const int64_t i : marked) EXPECT_EQ(tensor.row<BFloat16>(i)->bits, i % 1001 + 1);
}

}  // namespace
}  // namespace heddle
