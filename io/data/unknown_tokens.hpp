/// Counts the share of a text that is encoded as the unknown token.
#pragma once

#include <array>
#include <string>

#include "io/data/corpus.hpp"

namespace heddle {

class UnknownTokens {
 public:
  UnknownTokens(int32_t unknown, bool one_language) : unknown_(unknown), one_language_(one_language) {}

  /// Both sides end in EOS, which does not count. Text in one language is the source.
  void add(Pair pair);

  /// Of the side that has more.
  double percentage() const { return std::max(sides_[0].percentage(), sides_[1].percentage()); }
  /// Such as "0% of the source tokens and 41.3% of the target tokens".
  std::string shares() const;

 private:
  struct Side {
    int64_t tokens = 0;
    int64_t unknown = 0;

    double percentage() const {
      return 100.0 * static_cast<double>(unknown) / static_cast<double>(std::max<int64_t>(1, tokens));
    }
  };

  int32_t unknown_;
  bool one_language_;
  std::array<Side, 2> sides_;
};

}  // namespace heddle
