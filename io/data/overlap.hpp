/// Counts the validation pairs that training has too, since a model's scores on those are too good.
#pragma once

#include <unordered_map>

#include "io/data/input_pair.hpp"

namespace heddle {

class Overlap {
 public:
  /// The sets by their names.
  explicit Overlap(const std::map<std::string, std::vector<InputPair>>& validation);

  void add_training(const InputPair& pair);
  /// A warning for each set that has any.
  void report(bool one_language) const;

 private:
  struct Set {
    size_t pairs = 0;
    int64_t same_source = 0;
    int64_t same_pair = 0;
  };

  struct Entry {
    Set* set;
    uint64_t target;
    bool source_is_found = false;
  };

  std::map<std::string, Set> sets_;
  std::unordered_multimap<uint64_t, Entry> unmatched_;  ///< by the hashes of their sources
};

}  // namespace heddle
