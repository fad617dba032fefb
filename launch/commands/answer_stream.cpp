#include "launch/commands/answer_stream.hpp"

#include "launch/settings/machine.hpp"

namespace heddle {

ResultSettings sampling_settings(const std::optional<Sampling>& sampling) {
  if (!sampling) return {{"--sample", "false"}};
  return {{"--sample", "true"},
          {"--seed", fmt::to_string(sampling->seed)},
          {"--temperature", fmt::to_string(sampling->temperature)},
          {"--top-k", fmt::to_string(sampling->top_k)},
          {"--top-p", fmt::to_string(sampling->top_p)}};
}

AnswerStream::AnswerStream(const DecodingOptions& options, const World& world, bool numbered)
    : options_(options), world_(world), numbered_(numbered) {
  world.set_timeout(options.timeout);
  world.with_user([&] {
    results_.emplace(options.output, std::array{options.input});
    if (options.resume && !results_->is_file()) throw InputError("--resume needs an --output that is a file");
    reader_.emplace(options.input, options.encoding);
  });
}

void AnswerStream::record(const Decoder& decoder, ResultSettings settings) {
  world_.with_user([&] {
    if (!results_->is_file()) return;
    std::vector<std::string> models;
    for (const StoredModel& model : decoder.stored)
      models.push_back(fmt::format("of step {} with the checksum {:.12}", model.step(), model.checksum()));
    settings.insert({{"the command", options_.command},
                     {"the model", fmt::to_string(fmt::join(models, " and "))},
                     {"--precision",
                      options_.precision ? precisions().show(*options_.precision) : std::string(automatic)}});
    record_.emplace(*results_, std::move(settings));
    if (!options_.resume) return;
    const ResultWriter::Kept kept = results_->resume(numbered_);
    read_ahead_ = record_->resume(kept, *reader_);
    answered_ = kept.answered;
    if (answered_ > 0) note("resuming after line {}", answered_);
  });
  answered_ = std::stoll(world_.from_leader([&] { return std::to_string(answered_); }));
}

bool AnswerStream::next(std::string& line) {
  if (read_ahead_.empty()) return reader_.value().next(line);
  line = std::move(read_ahead_.front());
  read_ahead_.pop_front();
  return true;
}

void AnswerStream::give_all(const Answer& answer) {
  for (bool more = true; more;) {
    const std::vector<std::string> lines = next_window(
        world_, std::bind_front(&AnswerStream::next, this),
        [&](auto deadline) { return !read_ahead_.empty() || reader_.value().ready_by(deadline); });
    const std::string text = answer(lines, answered_);
    more = !lines.empty();
    world_.with_user([&] {
      results_.value().open();
      if (record_) record_->add(lines, text);
      if (more) return results_->write(text);
      results_->finish();
      if (record_) record_->finish();
    });
    answered_ += std::ssize(lines);
  }
}

void AnswerStream::warn_of(int64_t line, const std::string& remark) const {
  if (reader_) warn("{}:{}: {}", reader_->name(), line, remark);
}

}  // namespace heddle
