#include "launch/commands/answers.hpp"

namespace heddle {

Answers::Answers(const DecodingOptions& options, const World& world, bool numbered) : world_(world) {
  world.set_timeout(options.timeout);
  world.with_user([&] {
    Results& results = results_.emplace(options.output, std::array{options.input});
    LineReader& reader = reader_.emplace(options.input, options.encoding);
    if (options.resume) answered_ = results.resume(numbered);
    for (std::string line; reader.line_number() < answered_;) {
      if (reader.next(line)) continue;
      throw InputError("--resume: {} answers {} lines, but {} has only {}", options.output.string(),
                       answered_, reader.name(), reader.line_number());
    }
    if (answered_ > 0) note("resuming after line {}", answered_);
  });
  answered_ = std::stoll(world.from_leader([&] { return std::to_string(answered_); }));
}

void Answers::give_all(const Answer& answer) {
  for (bool more = true; more;) {
    const std::vector<std::string> lines = next_window(
        world_, [&](std::string& line) { return reader_.value().next(line); },
        [&](auto deadline) { return reader_.value().ready_by(deadline); });
    const std::string text = answer(lines, answered_);
    world_.with_user([&] { results_.value().write(text); });
    answered_ += std::ssize(lines);
    more = !lines.empty();
  }
}

void Answers::warn_of(int64_t line, const std::string& remark) const {
  if (reader_) warn("{}:{}: {}", reader_->name(), line, remark);
}

}  // namespace heddle
