#include "io/data/unknown_tokens.hpp"

#include <fmt/format.h>

namespace heddle {

void UnknownTokens::add(Pair pair) {
  for (Side* side = sides_.data(); const std::span<const int32_t> ids : {pair.source, pair.target}) {
    side->tokens += std::ssize(ids) - 1;
    side->unknown += std::ranges::count(ids, unknown_);
    ++side;
  }
}

std::string UnknownTokens::shares() const {
  if (one_language_) return fmt::format("{:.3g}% of the tokens", sides_[0].percentage());
  return fmt::format("{:.3g}% of the source tokens and {:.3g}% of the target tokens", sides_[0].percentage(),
                     sides_[1].percentage());
}

}  // namespace heddle
