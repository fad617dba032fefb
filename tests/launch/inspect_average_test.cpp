#include <nlohmann/json.hpp>

#include "io/data/dataset.hpp"
#include "tests/support/folder_listing.hpp"
#include "tests/support/program.hpp"
#include "tests/support/sample_checkpoint.hpp"

namespace heddle {
namespace {

using nlohmann::json;
using testing::ContainsRegex;

/// A dataset of two pairs, and a run with checkpoints at steps 10 and 20.
class StoredFiles : public testing::Test {
 protected:
  StoredFiles() {
    output_of({"prepare", "--train-src", scratch_.write("src", "a\na a\n"), "--train-tgt",
               scratch_.write("tgt", "b b b\nb\n"), "--vocab-size", "1000", "--out", data_});
    const ModelHeader header{R"({"layers":1})", contents(data_ / "vocabulary.model")};
    SampleCheckpoint{.header = header, .step = 10, .offset = 1}.write(older_);
    SampleCheckpoint{.header = header, .step = 20, .offset = 4}.write(newer_);
  }

  static json facts_of(const fs::path& path) { return json::parse(output_of({"inspect", path, "--json"})); }

  Scratch scratch_;
  fs::path data_ = scratch_ / "data";
  fs::path run_ = scratch_ / "run";
  fs::path older_ = run_ / "checkpoints/step-10";
  fs::path newer_ = run_ / "checkpoints/step-20";
  fs::path mean_ = run_ / "model.h5";
};

using InspectCommand = StoredFiles;
using AverageCommand = StoredFiles;

TEST_F(InspectCommand, CountsADatasetsPairsAndTokensWithEos) {
  const json facts = facts_of(data_);
  EXPECT_EQ(facts["pairs"], 2);
  EXPECT_EQ(facts["src_tokens"], 3 + 2);
  EXPECT_EQ(facts["tgt_tokens"], 4 + 2);
  EXPECT_EQ(facts["fingerprint"], Dataset(data_).fingerprint());
  EXPECT_THAT(output_of({"inspect", data_}), ContainsRegex("\npairs +2\n"));
}

TEST_F(InspectCommand, DescribesACheckpointAModelAndARun) {
  EXPECT_EQ(facts_of(older_)["step"], 10);
  EXPECT_EQ(facts_of(older_)["parameters"], 7 * 5 + 7);
  EXPECT_EQ(facts_of(run_)["model"], newer_.string());
  output_of({"average", older_, newer_, "--out", mean_});
  EXPECT_EQ(facts_of(mean_)["averaged_steps"], json({10, 20}));
  const json facts = facts_of(run_);
  EXPECT_EQ(facts["model"], mean_.string());
  EXPECT_EQ(facts["checkpoints"], json({10, 20}));
  EXPECT_EQ(facts["settings"]["layers"], 1);
}

TEST_F(InspectCommand, VerifiesEveryFileOnRequest) {
  for (const auto& [path, file] :
       {std::pair(data_, data_ / "train-00000.h5"), std::pair(run_, older_ / "rank-00002.h5")}) {
    EXPECT_THAT(run_heddle({"inspect", path, "--verify"}), Exits(0));
    flip_bit(file, fs::file_size(file) - 1);
    EXPECT_THAT(run_heddle({"inspect", path, "--verify"}), Exits(2, file, "corrupt"));
  }
}

TEST_F(InspectCommand, RefusesAnythingElseByName) {
  for (const fs::path& path :
       {scratch_.path(), scratch_ / "src", scratch_ / "absent", data_ / "dataset.h5"}) {
    EXPECT_THAT(run_heddle({"inspect", path}), Exits(2, path));
  }
}

TEST_F(AverageCommand, WritesTheMean) {
  output_of({"average", older_, newer_, "--out", scratch_ / "new/mean.h5"});
  const TensorShard weight = whole("layer/weight", {7, 5});
  EXPECT_EQ(values_in(StoredModel(scratch_ / "new/mean.h5"), weight), sample_values(weight, 2.5));
}

TEST_F(AverageCommand, RefusesAnotherShapeButNotAnotherDropout) {
  const auto stored_with = [&](const std::string& name, const json& changes) {
    json settings = json::parse(R"({"activation":"relu","attention_dropout":0,"d_ff":8,"d_k":4,"d_model":4,
        "d_v":4,"decoder_layers":1,"dropout":0,"encoder_layers":1,"heads":1,"max_positions":8,"norm":"post",
        "positions":"sinusoidal","vocabulary":9})");
    settings.update(changes);
    SampleCheckpoint{.header = {settings.dump(), "tokens"}}.write(scratch_ / name);
    return scratch_ / name;
  };
  const fs::path plain = stored_with("plain", json::object());
  EXPECT_THAT(run_heddle({"average", plain, stored_with("gelu", {{"activation", "gelu"}}), "--out",
                          scratch_ / "mean.h5"}),
              Exits(2, "differ in the setting model.activation"));
  EXPECT_THAT(run_heddle({"average", plain, stored_with("alike", {{"dropout", 0.5}, {"max_positions", 9}}),
                          "--out", scratch_ / "mean.h5"}),
              Exits(0));
}

TEST_F(AverageCommand, NeverOverwritesAnInput) {
  output_of({"average", newer_, "--out", mean_});
  const std::string model = contents(mean_);
  const auto checkpoint = listing(older_);
  fs::create_symlink(mean_, scratch_ / "link.h5");
  for (const fs::path& out : {mean_, scratch_ / "link.h5", older_ / "index.h5"}) {
    EXPECT_THAT(run_heddle({"average", older_, run_, "--out", out}), Exits(2, "would overwrite"));
  }
  EXPECT_TRUE(contents(mean_) == model);
  EXPECT_TRUE(listing(older_) == checkpoint);
}

TEST_F(AverageCommand, RefusesACorruptCheckpoint) {
  flip_bit(older_ / "rank-00000.h5", fs::file_size(older_ / "rank-00000.h5") - 1);
  EXPECT_THAT(run_heddle({"average", older_, newer_, "--out", mean_}), Exits(2, older_ / "rank-00000.h5"));
  EXPECT_FALSE(fs::exists(mean_));
}

}  // namespace
}  // namespace heddle
