#include "io/data/dataset.hpp"

#include <xxhash.h>

#include "io/data/preparation.hpp"
#include "io/data/staged_dataset.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/corpus_in_memory.hpp"
#include "tests/support/folder_listing.hpp"
#include "tests/support/full_disk.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;

class Datasets : public testing::Test {
 protected:
  TextFiles text(const std::string& sources, const std::string& targets) const {
    return {{scratch_.write("src", sources)}, {scratch_.write("tgt", targets)}};
  }

  std::vector<TextPair> pairs_of(const std::string& sources, const std::string& targets) const {
    std::vector<TextPair> pairs;
    const PairSource both = text(sources, targets).open();
    for (InputPair pair; both(pair);) pairs.push_back(pair.text);
    return pairs;
  }

  Dataset prepare(int64_t shard_pairs = 2) const {
    std::string sources;
    std::string targets;
    for (const TextPair& pair : pairs_) {
      sources += pair.source + '\n';
      targets += pair.target + '\n';
    }
    prepare_dataset(text(sources, targets), {},
                    {.vocabulary_size = 300, .shard_pairs = shard_pairs, .replace = true}, out_);
    return Dataset(out_);
  }

  static std::vector<int32_t> ids(const Vocabulary& vocabulary, const std::string& line) {
    std::vector<int32_t> ids = vocabulary.encode(line);
    ids.push_back(vocabulary.eos());
    return ids;
  }

  std::vector<TextPair> pairs_ = {{"one dog", "ein Hund"},
                                  {"two dogs run", "zwei Hunde laufen"},
                                  {"a cat", "eine Katze"},
                                  {"no", "nein"},
                                  {"the cat and the dog", "die Katze und der Hund"}};
  Scratch scratch_;
  fs::path out_ = scratch_ / "data";
};

TEST_F(Datasets, HoldEachPairsTokensAndEosInOrder) {
  const Dataset dataset = prepare();
  const Corpus corpus = training_pairs(dataset);
  ASSERT_EQ(corpus.size(), 5);
  int64_t source_tokens = 0;
  int64_t longest_target = 0;
  for (int i = 0; i < 5; ++i) {
    const std::vector<int32_t> source = ids(dataset.vocabulary(), pairs_[i].source);
    const std::vector<int32_t> target = ids(dataset.vocabulary(), pairs_[i].target);
    EXPECT_THAT(source, ElementsAreArray(corpus[i].source.begin(), corpus[i].source.end()));
    EXPECT_THAT(target, ElementsAreArray(corpus[i].target.begin(), corpus[i].target.end()));
    source_tokens += std::ssize(source);
    longest_target = std::max(longest_target, std::ssize(target));
  }
  EXPECT_EQ(corpus.source_tokens(), source_tokens);
  EXPECT_EQ(dataset.training_totals().source_tokens, source_tokens);
  EXPECT_EQ(corpus.totals().longest_target, longest_target);
  EXPECT_EQ(dataset.training_totals().longest_target, longest_target);
  EXPECT_EQ(dataset.validation().size(), 0);
}

TEST_F(Datasets, HaveTheHashOfTheirIdsAsFingerprintWhateverTheShardSize) {
  const Vocabulary vocabulary = prepare().vocabulary();
  std::vector<int32_t> all;
  for (const TextPair& pair : pairs_) {
    for (const std::string& side : {pair.source, pair.target}) {
      std::ranges::copy(ids(vocabulary, side), std::back_inserter(all));
    }
  }
  const XXH128_hash_t hash = XXH3_128bits(all.data(), all.size() * sizeof(int32_t));
  for (const int64_t shard_pairs : {1, 2, 5, 100}) {
    EXPECT_EQ(prepare(shard_pairs).fingerprint(), fmt::format("{:016x}{:016x}", hash.high64, hash.low64));
  }
  EXPECT_THAT(names_in(out_), ElementsAre("dataset.h5", "train-00000.h5", "vocabulary.model"));
}

TEST_F(Datasets, NameWhicheverFileIsCorruptShortOrMissing) {
  for (const char* name : {"train-00001.h5", "vocabulary.model", "dataset.h5"}) {
    prepare();
    const fs::path file = out_ / name;
    const auto read = [&] { training_pairs(Dataset(out_)); };
    flip_bit(file, fs::file_size(file) / 2);
    EXPECT_THAT(read, Refuses<InputError>(file, "corrupt"));
    fs::resize_file(file, fs::file_size(file) - 1);
    EXPECT_THAT(read, Refuses<InputError>(file, "cut short"));
    fs::remove(file);
    EXPECT_THAT(read, Refuses<InputError>(out_, name));
  }
}

TEST_F(Datasets, RefuseIdsOutsideTheVocabularyAndSentencesWithoutEos) {
  const Vocabulary vocabulary = prepare().vocabulary();
  const auto reading = [&](const std::vector<int32_t>& target) {
    Corpus corpus;
    corpus.add(std::vector{vocabulary.eos()}, target);
    DatasetIndex index = DatasetIndex::read(out_);
    index.validation = {};
    index.validation.add_shard(out_, "valid", corpus);
    index.write(out_);
    return [&] { Dataset(out_).validation(); };
  };
  EXPECT_THAT(reading({vocabulary.size(), vocabulary.eos()}),
              Refuses<InputError>("valid-00000.h5", "the vocabulary has"));
  EXPECT_THAT(reading({-1, vocabulary.eos()}), Refuses<InputError>("valid-00000.h5", "id -1"));
  EXPECT_THAT(reading({vocabulary.eos() + 1}), Refuses<InputError>("valid-00000.h5", "EOS"));
  EXPECT_THAT(reading({}), Refuses<InputError>("valid-00000.h5", "EOS"));
}

TEST_F(Datasets, StayAsTheyWereWhenTheDiskFillsUnderTheirReplacement) {
  prepare();
  const auto before = listing(out_);
  const auto replace = [&] {
    const FullDisk full(1000);
    prepare(1);
  };
  EXPECT_THAT(replace, Refuses<Error>(out_, FullDisk::cause));
  EXPECT_TRUE(listing(out_) == before);
}

TEST_F(Datasets, RefuseATrainingShardWithoutAnOffsetIndexUntilPreparedAgain) {
  prepare();
  DatasetIndex index = DatasetIndex::read(out_);
  index.training.shards.at(1).offset_index.reset();
  index.write(out_);
  EXPECT_THAT([&] { Dataset{out_}; }, Refuses<InputError>("train-00001.h5", "no offset index", "--force"));
  EXPECT_EQ(training_pairs(prepare()).size(), 5);
}

TEST_F(Datasets, AreNotPreparedTwiceAtOnce) {
  const StagedDataset first(out_);
  EXPECT_THAT([&] { prepare(); }, Refuses<InputError>("another process", out_));
  EXPECT_TRUE(fs::exists(first.folder()));
}

TEST_F(Datasets, LoseOnlyTheBlankLinesAtTheEndOfTheirText) {
  const std::vector<TextPair> three{{"a", "x"}, {"", " "}, {"b", "y"}};
  EXPECT_EQ(pairs_of("a\n\nb", "x\n \ny\n\n \n"), three);
  EXPECT_EQ(pairs_of("a\n\nb\n\n\n", "x\n \ny\n\n"), three);
  EXPECT_EQ(pairs_of("a\n\n", "x\ny\n"), (std::vector<TextPair>{{"a", "x"}, {"", "y"}}));
}

TEST_F(Datasets, DoNotLetBlankLinesAtTheEndHideAMissingLine) {
  EXPECT_THAT([&] { pairs_of("a\n\n\n\n", "x\ny\n"); }, Refuses<InputError>("src has 1 lines", "tgt has 2"));
  EXPECT_THAT([&] { pairs_of("a\nb\nc\nd\n", "x\n"); }, Refuses<InputError>("src has 4 lines", "tgt has 1"));
}

}  // namespace
}  // namespace heddle
