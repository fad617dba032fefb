/// Runs `heddle prepare` on a few sentence pairs, and reads back what it stored.
#pragma once

#include "io/data/dataset.hpp"
#include "tests/support/corpus_in_memory.hpp"
#include "tests/support/folder_listing.hpp"
#include "tests/support/program.hpp"

namespace heddle {

class PrepareCommand : public testing::Test {
 protected:
  static inline const std::string english = "a small dog\nthe cafe is open\nthe girls run\n";
  static inline const std::string german = "ein kleiner Hund\ndas Café ist geöffnet\ndie Mädchen laufen\n";
  static inline const Words learn = {"--vocab-size", "300"};

  Words command(const std::string& sources, const std::string& targets) const {
    return program() + Words{"prepare",
                             "--train-src",
                             scratch_.write("train.en", sources),
                             "--train-tgt",
                             scratch_.write("train.de", targets),
                             "--out",
                             out_};
  }

  Outcome prepare(const std::string& sources, const std::string& targets,
                  const Words& options = learn) const {
    return run(command(sources, targets) + options);
  }

  /// Every file of a new dataset with these targets.
  auto files_from(const std::string& targets, const Words& options = learn) const {
    fs::remove_all(out_);
    EXPECT_THAT(prepare(english, targets, options), Exits(0));
    return listing(out_);
  }

  std::vector<TextPair> decoded_training() const {
    const Dataset dataset(out_);
    const Corpus corpus = training_pairs(dataset);
    const auto decode = [&](auto ids) { return dataset.vocabulary().decode(ids.first(ids.size() - 1)); };
    std::vector<TextPair> pairs;
    for (int64_t i = 0; i < corpus.size(); ++i) {
      pairs.push_back({decode(corpus[i].source), decode(corpus[i].target)});
    }
    return pairs;
  }

  /// Takes the vocabulary of the clean text.
  Words known_vocabulary() const {
    const std::string bytes = files_from(german).at("vocabulary.model");
    fs::remove_all(out_);
    return {"--vocab", scratch_.write("known.model", bytes)};
  }

  Scratch scratch_;
  fs::path out_ = scratch_ / "data";
};

}  // namespace heddle
