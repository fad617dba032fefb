#include "io/data/data_loader.hpp"

#include <barrier>
#include <cmath>

#include "io/data/preparation.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/corpus_in_memory.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;
using Ids = std::vector<std::vector<int32_t>>;

Ids ids_of(std::span<const Pair> pairs) {
  Ids ids;
  for (const Pair& pair : pairs) {
    ids.emplace_back(pair.source.begin(), pair.source.end());
    ids.emplace_back(pair.target.begin(), pair.target.end());
  }
  return ids;
}

class DataLoaders : public testing::Test {
 protected:
  /// Line i is the word and i, and its translation is i.
  TextFiles text(const std::string& word, int pairs) const {
    std::string sources;
    std::string targets;
    for (int i = 0; i < pairs; ++i) {
      sources += fmt::format("{} {}\n", word, i);
      targets += fmt::format("{}\n", i);
    }
    return {{scratch_.write(word + ".src", sources)}, {scratch_.write(word + ".tgt", targets)}};
  }

  fs::path prepare(const std::string& name, const TextFiles& training, int64_t shard_pairs = 100,
                   const std::map<std::string, TextFiles>& validation = {}) const {
    prepare_dataset(training, validation, {.vocabulary = vocabulary_, .shard_pairs = shard_pairs},
                    scratch_ / name);
    return scratch_ / name;
  }

  static Mixture mixture(const std::vector<fs::path>& folders) { return Mixture(folders); }

  /// Has no digits, so each of those is a token.
  static Vocabulary vocabulary_of(const std::string& words) {
    bool more = true;
    const auto once = [&](std::string& sentence) {
      sentence = words;
      return std::exchange(more, false);
    };
    return learn_vocabulary(once, 268, {});
  }

  /// The share of the pairs whose source starts with the word.
  double share_of(const std::string& word, const GlobalBatch& batch) const {
    const auto count = std::ranges::count_if(
        batch.pairs, [&](const Pair& pair) { return vocabulary_.decode(pair.source).starts_with(word); });
    return static_cast<double>(count) / static_cast<double>(batch.pairs.size());
  }

  Scratch scratch_;
  Vocabulary vocabulary_ = vocabulary_of("news law");
};

TEST_F(DataLoaders, GiveTheBatchesOfTheCorpusInMemoryHoweverItIsSharded) {
  const TextFiles news = text("news", 5000);
  const fs::path whole = prepare("whole", news, 5000);
  Corpus corpus;
  read_pairs(whole / "train-00000.h5", vocabulary_, corpus);

  for (const fs::path& folder : {whole, prepare("parts", news, 333)}) {
    const DataCursor start{{.epoch = 1, .pairs = 10, .tokens = 60}};
    BatchSampler expected({data_source_of(corpus)}, start, 2000, 5);
    DataLoader loader(mixture({folder}), start, 2000, 5);
    for (int step = 0; step < 40; ++step) {
      const GlobalBatch due = expected.next();
      const GlobalBatch found = loader.next();
      ASSERT_EQ(ids_of(found.pairs), ids_of(due.pairs)) << folder;
      ASSERT_EQ(found.next, due.next) << folder;
    }
  }
}

TEST_F(DataLoaders, PutBothOfTwoJoinedDomainsInEveryBatch) {
  const TextFiles news = text("news", 9000);
  const TextFiles law = text("law", 3000);
  const TextFiles joined{{news.sources[0], law.sources[0]}, {news.targets[0], law.targets[0]}};
  DataLoader loader(mixture({prepare("joined", joined, 1000)}), {}, 6000, 1);
  // Four standard deviations, for the half batches of 500 pairs that end an epoch.
  for (int step = 0; step < 25; ++step) EXPECT_NEAR(share_of("law", loader.next()), 0.25, 0.08);
}

TEST_F(DataLoaders, KeepABoundedNumberOfFilesOpen) {
  const Mixture many = mixture({prepare("many", text("news", 200), 1)});
  const auto open_files = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const auto before = open_files();
  BatchSampler batches(many.data_sources(), {}, 10'000, 1);
  EXPECT_EQ(batches.next().pairs.size(), 200);
  EXPECT_EQ(open_files() - before, 128);
}

TEST_F(DataLoaders, ForecastMemoryThatGrowsWithTheBatchAndNotWithTheCorpus) {
  const TextFiles news = text("news", 1000);
  const TextFiles twice{{news.sources[0], news.sources[0]}, {news.targets[0], news.targets[0]}};
  const Mixture small = mixture({prepare("small", news, 1000)});
  EXPECT_EQ(DataLoader::memory(mixture({prepare("large", twice, 1000)}), 500),
            DataLoader::memory(small, 500));
  EXPECT_GT(DataLoader::memory(small, 1000), DataLoader::memory(small, 500));
  EXPECT_EQ(DataLoader::memory(small, 1'000'000'000),
            DataLoader::memory(small, small.training_totals().target_tokens));
}

TEST_F(DataLoaders, GiveTheSameBatchesWithAnyNumberOfReaders) {
  const Mixture data = mixture({prepare("data", text("news", 1000))});
  DataLoader one(data, {}, 700, 1);
  DataLoader several(data, {}, 700, 1, 3);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(ids_of(several.next().pairs), ids_of(one.next().pairs)) << i;
}

TEST_F(DataLoaders, ShareTheReadingAmongRanksAndGiveTheSameBatchesFromFilesOrMemory) {
  constexpr int ranks = 3;
  const Mixture data = mixture({prepare("news", text("news", 9000), 2000), prepare("law", text("law", 2))});
  DataLoader alone(data, {}, 7000, 1);
  std::vector<Ids> expected(20);
  for (Ids& ids : expected) ids = ids_of(alone.next().pairs);

  std::vector<std::string> messages(ranks);
  std::barrier all(ranks);
  std::vector<std::jthread> threads;
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      const auto all_gather = [&](const std::string& own) {
        messages[rank] = own;
        all.arrive_and_wait();
        std::vector<std::string> gathered = messages;
        all.arrive_and_wait();
        return gathered;
      };
      DataLoader loader(data, {}, 7000, 1, 1, {rank, ranks, /*holds_in_memory=*/rank != 1, all_gather});
      for (const Ids& ids : expected) {
        EXPECT_TRUE(ids_of(loader.next().pairs) == ids) << rank;
        all.arrive_and_wait();
      }
    });
  }
}

TEST_F(DataLoaders, NeverGiveAPairWithAFlippedBit) {
  const fs::path shard = prepare("data", text("news", 3)) / "train-00000.h5";
  const DataSource data = mixture({shard.parent_path()}).data_sources().front();
  const auto fetch_all = [&] {
    const Corpus corpus = data.fetch(std::vector<int64_t>{0, 1, 2});
    return ids_of(std::vector{corpus[0], corpus[1], corpus[2]});
  };
  const Ids sound = fetch_all();
  int64_t refused = 0;
  for (uintmax_t byte = 0; byte < fs::file_size(shard); ++byte) {
    flip_bit(shard, byte);
    try {
      EXPECT_EQ(fetch_all(), sound) << byte;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr(shard.string()));
      ++refused;
    }
    flip_bit(shard, byte);
  }
  // Each byte of the tokens, and of the offset index but for its last, unused checksum.
  EXPECT_EQ(refused, 4 * (data.totals.source_tokens + data.totals.target_tokens) + 8 * (4 * 3 - 1));
}

TEST_F(DataLoaders, NameAShardThatIsSwappedCutOrLostUnderThem) {
  const fs::path folder = prepare("data", text("news", 8), 4);
  const fs::path shard = folder / "train-00001.h5";
  const std::vector<DataSource> sources = mixture({folder}).data_sources();
  const auto batch = [&] { DataLoader(BatchSampler(sources, {}, 1000, 1)).next(); };
  fs::copy_file(folder / "train-00000.h5", shard, fs::copy_options::overwrite_existing);
  EXPECT_THAT(batch, Refuses<InputError>(shard, "corrupt"));
  fs::resize_file(shard, 100);
  EXPECT_THAT(batch, Refuses<InputError>(shard, "cut short"));
  fs::remove(shard);
  EXPECT_THAT(batch, Refuses<InputError>(shard, "No such file"));
}

TEST_F(DataLoaders, CheckAllOfASmallDatasetBeforeTheFirstBatch) {
  const fs::path shard = prepare("data", text("news", 3)) / "train-00000.h5";
  flip_bit(shard, 20);
  EXPECT_THAT([&] { DataLoader(mixture({shard.parent_path()}), {}, 10, 1); },
              Refuses<InputError>(shard, "corrupt"));
}

TEST(DataLoader, GivesTheBatchesBeforeAFailureAndThenKeepsThrowingIt) {
  Corpus one;
  one.add(std::vector{1}, std::vector{2});
  const DataSource data{one.totals(), [&, calls = 0](std::span<const int64_t>) mutable {
                          if (++calls > 20) throw InputError("the disk is gone");
                          return one;
                        }};
  DataLoader loader(BatchSampler({data}, {}, 10, 1));
  for (int epoch = 1; epoch <= 20; ++epoch) EXPECT_EQ(loader.next().next.epoch, epoch);
  for (int i = 0; i < 2; ++i) EXPECT_THAT([&] { loader.next(); }, Refuses<InputError>("the disk is gone"));
}

using Mixtures = DataLoaders;

TEST_F(Mixtures, SampleByWeightOrElseBySize) {
  Mixture both = mixture({prepare("news", text("news", 900)), prepare("law", text("law", 100))});
  EXPECT_NEAR(share_of("law", DataLoader(both, {}, 2000, 1).next()), 0.1, 0.01);
  both.set_weights(std::vector{1.0, 3.0});
  EXPECT_NEAR(share_of("law", DataLoader(both, {}, 2000, 1).next()), 0.75, 0.01);

  const GlobalBatch large = DataLoader(both, {}, 100'000, 1).next();
  EXPECT_NEAR(both.source_ratio(), static_cast<double>(large.ids->source_tokens()) / 100'000, 0.01);
  EXPECT_EQ(both.training_totals().pairs, 1000);
}

TEST_F(Mixtures, HaveTheFingerprintsOfTheirDatasetsInOrder) {
  const fs::path news = prepare("news", text("news", 5));
  const fs::path law = prepare("law", text("law", 5));
  EXPECT_EQ(mixture({news}).fingerprint(), Dataset(news).fingerprint());
  EXPECT_EQ(mixture({law, news}).fingerprint(),
            Dataset(law).fingerprint() + '+' + Dataset(news).fingerprint());
}

TEST_F(Mixtures, OfferEveryValidationSetUnderANameOfItsOwn) {
  const TextFiles training = text("news", 5);
  const Mixture all = mixture({prepare("1", training, 5, {{"valid", text("a", 1)}, {"law", text("b", 2)}}),
                               prepare("2", training),
                               prepare("3", training, 5, {{"valid", text("c", 3)}, {"law", text("d", 4)}})});
  std::vector<std::string> found;
  for (const auto& [name, pairs, typed, has_sources] : all.validation_sets()) {
    found.push_back(fmt::format("{}: {}, to {}", name, pairs.size(), typed.back().source));
  }
  EXPECT_THAT(found, ElementsAre("valid: 1, to a 0", "law: 2, to b 1", "data3.valid: 3, to c 2",
                                 "data3.law: 4, to d 3"));
  EXPECT_EQ(all.validation_totals().pairs, 10);
}

TEST_F(Mixtures, RefuseAnotherVocabularyOfTheSameSizeAndWrongWeights) {
  const fs::path news = prepare("news", text("news", 5));
  vocabulary_ = vocabulary_of("other text");
  const fs::path other = prepare("other", text("law", 5));
  ASSERT_EQ(Dataset(news).vocabulary().size(), Dataset(other).vocabulary().size());
  EXPECT_THAT([&] { mixture({news, other}); }, Refuses<InputError>(other, "another vocabulary", "--vocab"));

  const auto weighing = [&](const std::vector<double>& weights) {
    return [=] { mixture({news, news}).set_weights(weights); };
  };
  EXPECT_THAT(weighing({1}), Refuses<InputError>("one weight for each"));
  for (const double weight : {0.0, -1.0, double{NAN}, double{INFINITY}}) {
    EXPECT_THAT(weighing({1, weight}), Refuses<InputError>("positive"));
  }
}

}  // namespace
}  // namespace heddle
