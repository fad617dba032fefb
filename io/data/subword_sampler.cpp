#include "io/data/subword_sampler.hpp"

namespace heddle {

std::vector<int32_t> SubwordSampler::split(std::span<const int32_t> tokens, Random key, int64_t most) const {
  if (!splits()) return {tokens.begin(), tokens.end()};
  std::vector<int32_t> done;
  std::vector<int32_t> waiting(tokens.rbegin(), tokens.rend());  // the next is the last
  for (uint32_t draw = 0; !waiting.empty(); ++draw) {
    const std::optional<Parents>& parents = parents_.at(waiting.back());
    if (parents && std::ssize(done) + std::ssize(waiting) < most && key.uniform(draw) < probability_) {
      waiting.back() = parents->right;
      waiting.push_back(parents->left);
    } else {
      done.push_back(waiting.back());
      waiting.pop_back();
    }
  }
  return done;
}

}  // namespace heddle
