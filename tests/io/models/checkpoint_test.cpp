#include <sys/mman.h>
#include <sys/resource.h>

#include <cmath>

#include "tests/support/folder_listing.hpp"
#include "tests/support/full_disk.hpp"
#include "tests/support/property.hpp"
#include "tests/support/sample_checkpoint.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

class Checkpoint : public testing::Test {
 protected:
  /// Saves each shard from a rank of its own.
  auto saving(const std::vector<TensorShard>& shards) const {
    return [this, shards] {
      std::vector<std::string> entries;
      for (const TensorShard& shard : shards) {
        ShardWriter writer(folder_, static_cast<int>(entries.size()));
        writer.write(shard, sample_values(shard));
        entries.push_back(writer.finish());
      }
      write_index(folder_, SampleCheckpoint().header, 1, "", entries);
    };
  }

  auto verifying(int part = 0, int parts = 1) const {
    return [this, part, parts] { StoredModel(folder_).verify(part, parts); };
  }

  Scratch scratch_;
  fs::path folder_ = scratch_.path();
};

Range any_range_within(int64_t size) {
  const int64_t begin = *rc::gen::inRange<int64_t>(0, size + 1);
  return {begin, *rc::gen::inRange(begin, size + 1)};
}

RC_GTEST_PROP(AnyLayout, ReadsBackAnyRectangle, ()) {
  const Scratch scratch;
  std::vector<int64_t> shape{*rc::gen::inRange(1, 12)};
  if (*rc::gen::arbitrary<bool>()) shape.push_back(*rc::gen::inRange(1, 12));
  TensorShard shard = whole("a/b", shape);
  const SampleCheckpoint sample{
      .tensors = {shard}, .row_parts = *rc::gen::inRange(1, 5), .col_parts = *rc::gen::inRange(1, 4)};
  const StoredModel model(sample.write(scratch.path()));
  RC_ASSERT(values_in(model, shard) == sample_values(shard));
  shard.rows = any_range_within(shard.rows.size());
  shard.cols = any_range_within(shard.cols.size());
  RC_ASSERT(values_in(model, shard) == sample_values(shard));
}

TEST_F(Checkpoint, KeepsItsHeaderStepAndStateAfterAMove) {
  const SampleCheckpoint sample;
  fs::rename(sample.write(scratch_ / "before"), scratch_ / "after");
  const StoredModel model(scratch_ / "after");
  model.verify();
  EXPECT_EQ(model.header().settings, sample.header.settings);
  EXPECT_EQ(model.header().vocabulary, sample.header.vocabulary);
  EXPECT_EQ(model.step(), 10);
  EXPECT_EQ(model.state(), SampleCheckpoint().state);
  EXPECT_THAT(model.weights(), ElementsAre(whole("layer/bias", {7}), whole("layer/weight", {7, 5})));
  EXPECT_EQ(values_in(model, sample.tensors[0]), sample_values(sample.tensors[0]));
}

TEST_F(Checkpoint, HasNoFileFromARankWithNothingToWrite) {
  saving({{"w", {2}, {0, 0}}, {"w", {2}, {0, 2}}})();
  EXPECT_THAT(names_in(folder_), ElementsAre("index.h5", "rank-00001.h5"));
}

TEST_F(Checkpoint, TakesSeveralShardsOfATensorFromOneRank) {
  ShardWriter writer(folder_, 0);
  writer.write({"w", {3}, {1, 3}}, std::vector<float>{5, 6});
  writer.write({"w", {3}, {0, 1}}, std::vector<float>{4});
  write_index(folder_, SampleCheckpoint().header, 1, "", std::vector{writer.finish()});
  EXPECT_THAT(values_in(StoredModel(folder_), whole("w", {3})), ElementsAre(4, 5, 6));
}

TEST_F(Checkpoint, RefusesShardsThatDoNotTile) {
  const TensorShard top{"w", {4, 4}, {0, 2}, {0, 4}};
  EXPECT_THAT(saving({top}), Refuses<Error>("cover 8 of its 16"));
  EXPECT_THAT(saving({top, {"w", {4, 4}, {0, 4}, {0, 2}}}), Refuses<Error>("overlaps"));
  EXPECT_THAT(saving({top, {"w", {4, 4}, {3, 5}, {0, 4}}}), Refuses<Error>("does not fit"));
  EXPECT_THAT(saving({top, {"w", {4, 5}, {2, 4}, {0, 4}}}), Refuses<Error>("does not fit"));
  EXPECT_FALSE(fs::exists(folder_ / "index.h5"));
}

TEST_F(Checkpoint, RefusesValuesThatAreNotFinite) {
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    const auto write = [&] { ShardWriter(folder_, 0).write(whole("up/bias", {2}), std::vector{1.F, bad}); };
    EXPECT_THAT(write, Refuses<Error>("up/bias", "not finite"));
  }
}

TEST_F(Checkpoint, NamesAMissingTensorAndAnotherShape) {
  const StoredModel model(SampleCheckpoint().write(folder_));
  EXPECT_THAT([&] { values_in(model, whole("other", {7})); },
              Refuses<InputError>(folder_, "no tensor other"));
  EXPECT_THAT(
      [&] {
        values_in(model, whole("layer/weight", {5, 7}));
      },
      Refuses<InputError>(folder_, "layer/weight", "[7, 5], not [5, 7]"));
}

TEST_F(Checkpoint, NamesWhicheverFileIsCorruptShortOrMissing) {
  for (const char* name : {"rank-00000.h5", "rank-00003.h5", "index.h5"}) {
    SampleCheckpoint().write(folder_);
    const fs::path file = folder_ / name;
    flip_bit(file, fs::file_size(file) - 1);
    EXPECT_THAT(verifying(), Refuses<InputError>(file, "corrupt"));
    fs::resize_file(file, fs::file_size(file) - 1);
    EXPECT_THAT(verifying(), Refuses<InputError>(file, "cut short"));
    fs::remove(file);
    EXPECT_THAT(verifying(), Refuses<InputError>(file, "missing"));
  }
}

TEST_F(Checkpoint, FindsAShardOfAnotherCheckpoint) {
  SampleCheckpoint().write(folder_);
  fs::rename(SampleCheckpoint{.offset = 1}.write(scratch_ / "other") / "rank-00001.h5",
             folder_ / "rank-00001.h5");
  EXPECT_THAT(verifying(), Refuses<InputError>("rank-00001.h5"));
}

TEST_F(Checkpoint, NeverReadsAMissingShardAsAFillValue) {
  const StoredModel model(SampleCheckpoint().write(folder_));
  fs::remove(folder_ / "rank-00002.h5");
  EXPECT_THAT([&] { values_in(model, whole("layer/weight", {7, 5})); }, Refuses<InputError>("rank-00002.h5"));
}

TEST_F(Checkpoint, LetsRanksShareTheChecking) {
  SampleCheckpoint().write(folder_);
  flip_bit(folder_ / "rank-00003.h5", 0);
  EXPECT_NO_THROW(verifying(0, 2)());
  EXPECT_THAT(verifying(1, 2), Refuses<InputError>("rank-00003.h5"));
}

TEST_F(Checkpoint, ReportsAFullDisk) {
  const auto save = [&] {
    const FullDisk full(10'000);
    SampleCheckpoint{.tensors = {whole("w", {200, 200})}}.write(folder_);
  };
  EXPECT_THAT(save, Refuses<Error>("rank-00000.h5", FullDisk::cause));
}

TEST_F(Checkpoint, OfAThousandShardsNeedsFewDescriptors) {
  const TensorShard tensor = whole("w", {250, 8});
  SampleCheckpoint{.tensors = {tensor}, .row_parts = 250, .col_parts = 4}.write(folder_);
  const auto read_with_few = [&] {
    const rlimit few{32, 32};
    setrlimit(RLIMIT_NOFILE, &few);
    const StoredModel model(folder_);
    model.verify();
    _exit(values_in(model, tensor) == sample_values(tensor) ? 0 : 1);
  };
  EXPECT_EXIT(read_with_few(), testing::ExitedWithCode(0), "");
}

/// It writes 8 GiB.
TEST_F(Checkpoint, HugeShardsOfMoreThanTwoToThe31ElementsAreHeld) {
  const int64_t rows = (1 << 21) + 1;
  const TensorShard tensor = whole("w", {rows, 1024});
  const size_t bytes = tensor.size() * sizeof(float);
  // Pages that are never written take no memory.
  void* zeros =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(zeros, MAP_FAILED);
  const std::span values(static_cast<float*>(zeros), tensor.size());
  values.back() = 7;
  ShardWriter writer(folder_, 0);
  writer.write(tensor, values);
  munmap(zeros, bytes);
  write_index(folder_, SampleCheckpoint().header, 1, "", std::vector{writer.finish()});
  EXPECT_THAT(values_in(StoredModel(folder_), {"w", tensor.shape, {rows - 2, rows}, {1022, 1024}}),
              ElementsAre(0, 0, 0, 7));
}

}  // namespace
}  // namespace heddle
