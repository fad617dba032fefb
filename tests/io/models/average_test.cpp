#include "io/models/model_writer.hpp"

#include <bit>

#include "tests/support/folder_listing.hpp"
#include "tests/support/full_disk.hpp"
#include "tests/support/sample_checkpoint.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

class Average : public testing::Test {
 protected:
  StoredModel average(const std::vector<SampleCheckpoint>& samples) const {
    std::vector<StoredModel> models;
    for (const SampleCheckpoint& sample : samples) {
      models.emplace_back(sample.write(inputs_ / std::to_string(models.size())));
    }
    write_average(models, out_);
    return StoredModel(out_);
  }

  auto averaging(const std::vector<SampleCheckpoint>& samples) const {
    return [this, samples] { average(samples); };
  }

  Scratch inputs_;
  Scratch outputs_;
  fs::path out_ = outputs_ / "model.h5";
};

TEST_F(Average, IsTheMeanOfCheckpointsOfAnyLayout) {
  const TensorShard large = whole("w", {1001, 700});  // three blocks of rows
  const StoredModel mean = average({{.tensors = {large}, .step = 10, .offset = 1, .row_parts = 3},
                                    {.tensors = {large}, .step = 20, .offset = 2, .col_parts = 1},
                                    {.tensors = {large}, .step = 25, .offset = 6}});
  EXPECT_TRUE(values_in(mean, large) == sample_values(large, 3));
  const TensorShard part{"w", large.shape, {300, 700}, {5, 9}};
  EXPECT_EQ(values_in(mean, part), sample_values(part, 3));
  EXPECT_THAT(mean.steps(), ElementsAre(10, 20, 25));
  EXPECT_EQ(mean.step(), 25);
}

TEST_F(Average, SumsInDouble) {
  const TensorShard one = whole("w", {1});
  const StoredModel mean = average({{.tensors = {one}, .offset = 1e30},
                                    {.tensors = {one}, .offset = 1e22F},
                                    {.tensors = {one}, .offset = -1e30}});
  EXPECT_NEAR(values_in(mean, one)[0], 1e22 / 3, 1e16);  // a float sum loses the middle term
}

TEST_F(Average, OfOneCheckpointHasItsExactBits) {
  const std::vector<float> values{-0.F, 0.F, 1e-45F, 0.1F, 3.4e38F};
  ShardWriter writer(inputs_.path(), 0);
  writer.write(whole("w", {5}), values);
  write_index(inputs_.path(), SampleCheckpoint().header, 1, "", std::vector{writer.finish()});
  write_average(std::vector{StoredModel(inputs_.path())}, out_);
  const std::vector<float> found = values_in(StoredModel(out_), whole("w", {5}));
  EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(found)), std::as_bytes(std::span(values))));
}

TEST_F(Average, HoldsTheWeightsAndTheVocabularyAlone) {
  const StoredModel mean = average({{}});
  EXPECT_THAT(Hdf5Reader(out_, model_format).names(),
              ElementsAre("layer/bias", "layer/weight", "vocabulary"));
  EXPECT_EQ(mean.header().settings, SampleCheckpoint().header.settings);
  EXPECT_EQ(mean.header().vocabulary, SampleCheckpoint().header.vocabulary);
}

TEST_F(Average, HasTheSameBytesFromAnyLayoutAndFromItself) {
  average({{.row_parts = 1, .col_parts = 1}});
  const std::string bytes = contents(out_);
  const StoredModel again = average({{.row_parts = 3, .col_parts = 2}});
  EXPECT_TRUE(contents(out_) == bytes);
  write_average({&again, 1}, outputs_ / "copy.h5");
  EXPECT_TRUE(contents(outputs_ / "copy.h5") == bytes);
}

TEST_F(Average, NamesHowItsInputsDiffer) {
  const SampleCheckpoint small{.tensors = {whole("w", {2, 3})}};
  const SampleCheckpoint deeper{.tensors = {whole("w", {2, 3}), whole("extra", {2})}};
  EXPECT_THAT(averaging({small, {.tensors = {whole("w", {2, 4})}}}),
              Refuses<InputError>("w has the shape [2, 3], not [2, 4]"));
  EXPECT_THAT(averaging({small, deeper}), Refuses<InputError>("no tensor extra"));
  EXPECT_THAT(averaging({deeper, small}), Refuses<InputError>("no tensor extra"));
  EXPECT_THAT(averaging({{}, {.header = {"{}", "others"}}}), Refuses<InputError>("different vocabularies"));
  EXPECT_TRUE(fs::is_empty(outputs_.path()));
}

TEST_F(Average, KeepsTheOldModelOnAFullDisk) {
  const StoredModel checkpoint(SampleCheckpoint{.tensors = {whole("w", {200, 200})}}.write(inputs_.path()));
  outputs_.write("model.h5", "old");
  const auto write = [&] {
    const FullDisk full(100'000);
    write_average({&checkpoint, 1}, out_);
  };
  EXPECT_THAT(write, Refuses<Error>(out_, FullDisk::cause));
  EXPECT_THAT(listing(outputs_.path()), ElementsAre(testing::Pair("model.h5", "old")));
}

TEST_F(Average, WithAFlippedBitInItsWeightsFailsTheCheck) {
  average({{.tensors = {whole("w", {1001, 700})}}}).verify();
  flip_bit(out_, fs::file_size(out_) / 2);
  EXPECT_THAT([&] { StoredModel(out_).verify(); }, Refuses<InputError>(out_, "checksum"));
}

}  // namespace
}  // namespace heddle
