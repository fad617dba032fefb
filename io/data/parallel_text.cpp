/// Two texts whose lines are translations of each other, read once and in step.
#include "io/data/pair_readers.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

class ParallelText {
 public:
  ParallelText(LineReader source, LineReader target)
      : source_{std::move(source)}, target_{std::move(target)} {}

  bool next(InputPair& pair) {
    if (ahead_.empty() && !read_ahead()) return false;
    pair = std::move(ahead_.front());
    ahead_.pop_front();
    return true;
  }

 private:
  struct Side {
    LineReader reader;
    int64_t last_text = 0;  ///< the number of the latest line that is not blank

    bool next(std::string& line) {
      if (!reader.next(line)) return false;
      if (!is_blank_line(line)) last_text = reader.line_number();
      return true;
    }
  };

  bool read_ahead() {
    constexpr int64_t most_single_blanks = 1000;
    for (TextPair pair; source_.next(pair.source) && target_.next(pair.target);) {
      const bool is_blank = std::max(source_.last_text, target_.last_text) < source_.reader.line_number();
      if (is_blank && ++blank_pairs_ > most_single_blanks && !ahead_.empty()) {
        ++ahead_.back().count;
        continue;
      }
      ahead_.push_back({pair, source_.reader.line_number()});
      if (!is_blank) return true;
    }
    ahead_.clear();
    finish();
    return false;
  }

  void finish() {
    for (Side* side : {&source_, &target_}) {
      for (std::string line; side->next(line);) continue;
    }
    if (source_.last_text == target_.last_text ||
        source_.reader.line_number() == target_.reader.line_number()) {
      return;
    }
    throw InputError(
        "{} has {} lines and {} has {}, without any blank ones at the end; each line needs its translation "
        "on the same line of the other file",
        source_.reader.name(), source_.last_text, target_.reader.name(), target_.last_text);
  }

  Side source_;
  Side target_;
  std::deque<InputPair> ahead_;  ///< blank pairs, and the pair that shows them not to be the end
  int64_t blank_pairs_ = 0;
};

}  // namespace

PairSource read_parallel_text(LineReader source, LineReader target) {
  return std::bind_front(&ParallelText::next,
                         std::make_shared<ParallelText>(std::move(source), std::move(target)));
}

}  // namespace heddle
