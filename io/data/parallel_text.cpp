#include "io/data/parallel_text.hpp"

#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

bool ParallelText::Side::next(std::string& line) {
  if (!reader.next(line)) return false;
  if (!is_blank_line(line)) last_text = reader.line_number();
  return true;
}

bool ParallelText::next(InputPair& pair) {
  if (ahead_.empty() && !read_ahead()) return false;
  pair = std::move(ahead_.front());
  ahead_.pop_front();
  return true;
}

bool ParallelText::read_ahead() {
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

void ParallelText::finish() {
  for (Side* side : {&source_, &target_}) {
    for (std::string line; side->next(line);) continue;
  }
  if (source_.last_text == target_.last_text ||
      source_.reader.line_number() == target_.reader.line_number()) {
    return;
  }
  throw InputError(
      "{} has {} lines and {} has {}, without any blank ones at the end; each line needs its translation on "
      "the same line of the other file",
      source_.reader.name(), source_.last_text, target_.reader.name(), target_.last_text);
}

}  // namespace heddle
