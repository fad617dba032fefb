#include "model/inference/generator.hpp"

#include "io/text/unicode.hpp"
#include "model/inference/assignment.hpp"

namespace heddle {

namespace {

/// What a prompt counts for at least, since each takes a row of logits and of the cache at every step.
constexpr int64_t least_cost = 16;

/// White space at a prompt's end belongs to the piece that follows it. So the model does not read it, and has
/// to write it again.
std::pair<std::string_view, std::string> text_and_opening(std::string_view line,
                                                          const Vocabulary& vocabulary) {
  const std::string_view text = line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
  if (is_blank_line(text) || text == line) return {text, ""};
  return {text, std::string(vocabulary.keeps_layout() ? line.substr(text.size()) : " ")};
}

}  // namespace

/// A long prompt leaves its sequel at least a quarter of the context.
Generator::Generator(std::span<const ModelView> models, const Settings& settings)
    : model_(models.front()),
      settings_{.beam = 1,
                .extra_length = settings.new_tokens,
                .sampling = settings.sampling,
                .longest = settings.context - 1},
      longest_prompt_(settings_.longest - std::min(settings.new_tokens, settings.context / 4)),
      batch_tokens_(settings.batch_tokens),
      search_(models, settings_) {}

std::vector<Completion> Generator::continue_lines(std::span<const std::string> lines, int64_t before) {
  const Vocabulary& vocabulary = model_.vocabulary;
  std::vector<Completion> completions;
  std::vector<std::vector<int32_t>> prompts;
  std::vector<std::string> openings;
  std::vector<Random> streams;
  std::vector<int64_t> costs;
  for (const std::string& line : lines) {
    const auto [text, opening] = text_and_opening(line, vocabulary);
    openings.push_back(opening);
    const std::vector<int32_t> pieces = vocabulary.encode(text);
    const int64_t unread = std::max<int64_t>(0, std::ssize(pieces) - longest_prompt_);
    costs.push_back(
        std::max(least_cost, std::ssize(prompts.emplace_back(pieces.begin() + unread, pieces.end()))));
    streams.push_back(stream_of_line(settings_, before + std::ssize(completions)));
    completions.push_back({.unread = unread});
  }
  std::vector<std::string> wholes =
      spread_in_batches(model_, costs, batch_tokens_, [&](const Assignment& batch) {
        std::vector<std::string> found;
        for (const auto& best :
             search_.run(pick(prompts, batch), pick(streams, batch), pick(openings, batch)))
          found.push_back(best.front().text);
        return found;
      });
  for (size_t i = 0; i < lines.size(); ++i) {
    completions[i].text = wholes[i].erase(0, vocabulary.decode(prompts[i]).size() + openings[i].size());
  }
  return completions;
}

}  // namespace heddle
