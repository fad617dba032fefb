/// Two texts whose lines are translations of each other, read once and in step.
#pragma once

#include <deque>

#include "io/data/input_pair.hpp"
#include "io/text/line_reader.hpp"

namespace heddle {

class ParallelText {
 public:
  ParallelText(LineReader source, LineReader target)
      : source_{std::move(source)}, target_{std::move(target)} {}

  /// The next pair as it was typed, or false at the end. The blank lines that end a text make no pairs.
  /// Throws an InputError with both counts if the sides differ in length, both with those lines and without
  /// them. After a thousand blank pairs, consecutive ones come as one pair with a count.
  bool next(InputPair& pair);

 private:
  struct Side {
    LineReader reader;
    int64_t last_text = 0;  ///< the number of the latest line that is not blank

    bool next(std::string& line);
  };

  bool read_ahead();
  void finish();

  Side source_;
  Side target_;
  std::deque<InputPair> ahead_;  ///< blank pairs, and the pair that shows them not to be the end
  int64_t blank_pairs_ = 0;
};

}  // namespace heddle
