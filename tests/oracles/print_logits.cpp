/// print_logits MODEL: for each line of ids that a decoder or an encoder reads, a line of all logits for each
/// id.
#include <fmt/ranges.h>

#include <iostream>
#include <iterator>
#include <sstream>

#include "model/inference/model.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {
namespace {

void print_logits(const fs::path& path) {
  start_threads(1);
  const World world;
  const Capability any = capabilities_of(checked_config(StoredModel(path))).front();
  Model model = Model::load({&path, 1}, world, {any, DeviceKind::cpu});
  const int64_t vocabulary = model.view().vocabulary.size();
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    const std::vector<int32_t> ids{std::istream_iterator<int32_t>(words), {}};
    Batch batch;
    batch.add_pair({}, std::vector(ids.size(), 0), 0, ids);
    const TopTokens top = model.runner().top_tokens(batch, vocabulary);
    for (int64_t row = 0; row < std::ssize(ids); ++row) {
      std::vector<float> logits(vocabulary);
      for (const auto [logit, id] : std::span(top.best).subspan(row * vocabulary, vocabulary))
        logits[id] = logit;
      fmt::print("{}\n", fmt::join(logits, " "));
    }
  }
}

}  // namespace
}  // namespace heddle

int main(int count, char** words) {
  if (count != 2) return 2;
  heddle::print_logits(words[1]);
}
