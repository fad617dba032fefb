#include "trainer/decoding/generator.hpp"

#include "trainer/decoding/spread.hpp"

namespace heddle {

namespace {

/// What a prompt counts for at least, since each takes a row of logits and of the cache at every step.
constexpr int64_t least_cost = 16;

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

std::vector<Sequel> Generator::continue_lines(std::span<const std::string> lines, int64_t before) {
  const Vocabulary& vocabulary = model_.vocabulary;
  std::vector<Sequel> sequels;
  std::vector<std::vector<int32_t>> prompts;
  std::vector<Random> streams;
  std::vector<int64_t> costs;
  for (const std::string& line : lines) {
    const std::vector<int32_t> pieces = vocabulary.encode(line);
    const int64_t unread = std::max<int64_t>(0, std::ssize(pieces) - longest_prompt_);
    costs.push_back(
        std::max(least_cost, std::ssize(prompts.emplace_back(pieces.begin() + unread, pieces.end()))));
    streams.push_back(stream_of_line(settings_, before + std::ssize(sequels)));
    sequels.push_back({.unread = unread});
  }
  const std::vector<std::vector<int32_t>> wholes =
      spread_in_batches(model_, costs, batch_tokens_, [&](const Hand& batch) {
        std::vector<std::vector<int32_t>> found;
        for (const std::vector<Hypothesis>& best : search_.run(pick(prompts, batch), pick(streams, batch))) {
          found.push_back(best.front().pieces);
        }
        return found;
      });
  for (size_t i = 0; i < lines.size(); ++i) {
    sequels[i].text = vocabulary.decode(wholes[i]).erase(0, vocabulary.decode(prompts[i]).size());
  }
  return sequels;
}

}  // namespace heddle
