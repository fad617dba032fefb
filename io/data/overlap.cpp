#include "io/data/overlap.hpp"

#include <utility>

#include "io/data/cleaning.hpp"
#include "io/data/sentence_set.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

Overlap::Overlap(const std::map<std::string, std::vector<InputPair>>& validation) {
  for (const auto& [name, text] : validation) {
    Set& set = sets_[name] = {text.size()};
    for (const InputPair& pair : text)
      unmatched_.emplace(sentence_hash(model_input_of(pair)), Entry{&set, sentence_hash(pair.text.target)});
  }
}

void Overlap::add_training(const InputPair& pair) {
  if (unmatched_.empty()) return;
  auto [at, end] = unmatched_.equal_range(sentence_hash(model_input_of(pair)));
  const uint64_t target = at == end ? 0 : sentence_hash(pair.text.target);
  while (at != end) {
    Entry& entry = at->second;
    if (!std::exchange(entry.source_is_found, true)) ++entry.set->same_source;
    if (entry.target == target) ++entry.set->same_pair;
    at = entry.target == target ? unmatched_.erase(at) : std::next(at);
  }
}

void Overlap::report(bool one_language) const {
  for (const auto& [name, set] : sets_) {
    if (set.same_source == 0) continue;
    const int64_t others = set.same_source - set.same_pair;
    const bool only_sources = set.same_pair == 0;
    warn(
        "{}{} of the {} validation {}{} are also in the training set{}; --drop overlap leaves them out of "
        "training",
        only_sources ? "the sources of " : "", only_sources ? others : set.same_pair, set.pairs,
        one_language ? "texts" : "pairs", name == main_validation ? "" : " of " + name,
        others == 0 || only_sources ? "" : fmt::format(", and the sources of {} more", others));
  }
}

}  // namespace heddle
