#include "launch/commands/line_processor.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "io/text/unicode.hpp"
#include "launch/settings/machine.hpp"

namespace heddle {

std::string text_in_json(const std::string& line, int64_t number) {
  if (is_blank_line(line)) return "";
  nlohmann::json value = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
  for (const char* key : {"prompt", "text"}) {
    if (value.contains(key)) value = nlohmann::json(value[key]);
  }
  if (value.is_string()) return value;
  throw SharedError(fmt::format(R"(line {} is neither a JSON string nor an object with a "text")", number),
                    true);
}

std::vector<std::string> next_window(
    const World& world, const std::function<bool(std::string&)>& next,
    const std::function<bool(std::chrono::steady_clock::time_point)>& ready) {
  constexpr size_t window_lines = 4096;
  constexpr std::chrono::milliseconds patience{20};
  std::string lines;
  world.with_user([&] {
    std::string line;
    if (!next(line)) return;
    lines = line + '\n';
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (size_t count = 1; count < window_lines && ready(deadline) && next(line); ++count)
      lines += line + '\n';
  });
  std::istringstream text(world.from_leader([&] { return std::move(lines); }));
  std::vector<std::string> window;
  for (std::string line; std::getline(text, line);) window.push_back(line);
  return window;
}

ResultSettings search_settings(const std::optional<Sampling>& sampling, const Penalties& penalties) {
  const auto unless_usual = [&](auto field) {
    return penalties.*field == Penalties().*field ? "not given" : fmt::to_string(penalties.*field);
  };
  ResultSettings settings{{"--sample", fmt::to_string(sampling.has_value())},
                          {"--repetition-penalty", unless_usual(&Penalties::repetition)},
                          {"--no-repeat-ngram-size", unless_usual(&Penalties::no_repeat_ngram)},
                          {"--min-new-tokens", unless_usual(&Penalties::min_new_tokens)}};
  if (!sampling) return settings;
  settings.insert({{"--seed", fmt::to_string(sampling->seed)},
                   {"--temperature", fmt::to_string(sampling->temperature)},
                   {"--top-k", fmt::to_string(sampling->top_k)},
                   {"--top-p", fmt::to_string(sampling->top_p)}});
  return settings;
}

LineProcessor::LineProcessor(const InferenceOptions& options, const World& world, bool numbered)
    : options_(options), world_(world), numbered_(numbered) {
  world.set_timeout(options.timeout);
  world.with_user([&] {
    results_.emplace(options.output, std::array{options.input});
    if (options.resume && !results_->is_file()) throw InputError("--resume needs an --output that is a file");
    if (!options.prompt) reader_.emplace(options.input, options.encoding);
  });
}

void LineProcessor::make_resumable(const Model& model, ResultSettings settings) {
  world_.with_user([&] {
    if (!results_->is_file()) return;
    std::vector<std::string> models;
    for (const StoredModel& file : model.files())
      models.push_back(fmt::format("of step {} with the checksum {:.12}", file.step(), file.checksum()));
    settings.insert({{"the command", options_.command()},
                     {"the model", fmt::to_string(fmt::join(models, " and "))},
                     {"--precision", options_.load.precision ? precisions().show(*options_.load.precision)
                                                             : std::string(automatic)}});
    record_.emplace(*results_, std::move(settings));
    if (!options_.resume) return;
    const ResultWriter::Kept kept = results_->resume(numbered_);
    read_ahead_ = record_->resume(kept, *reader_);
    lines_done_ = kept.lines_done;
    if (lines_done_ > 0) note("resuming after line {}", lines_done_);
  });
  lines_done_ = std::stoll(world_.from_leader([&] { return std::to_string(lines_done_); }));
}

bool LineProcessor::next(std::string& line) {
  if (read_ahead_.empty()) return reader_.value().next(line);
  line = std::move(read_ahead_.front());
  read_ahead_.pop_front();
  return true;
}

std::vector<std::string> LineProcessor::next_lines() {
  if (options_.prompt) return std::vector(lines_done_ == 0 ? 1 : 0, *options_.prompt);
  return next_window(world_, std::bind_front(&LineProcessor::next, this), [&](auto deadline) {
    return !read_ahead_.empty() || reader_.value().ready_by(deadline);
  });
}

void LineProcessor::process_all(const Process& process) {
  for (bool more = true; more;) {
    const std::vector<std::string> lines = next_lines();
    const std::string text = process(lines, lines_done_);
    more = !lines.empty();
    world_.with_user([&] {
      results_.value().open();
      if (record_) record_->add(lines, text);
      if (more) return results_->write(text);
      results_->finish();
      if (record_) record_->finish();
    });
    lines_done_ += std::ssize(lines);
  }
}

}  // namespace heddle
