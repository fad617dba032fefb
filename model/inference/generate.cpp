/// Model::generate: continues prompts with a decoder-only model.
#include "io/text/unicode.hpp"
#include "model/inference/data_parallel_inference.hpp"
#include "model/inference/model.hpp"

namespace heddle {

namespace {

/// What a prompt counts for at least, since each takes a row of logits and of the KV cache at every step.
constexpr int64_t least_prompt_cost = 16;

/// Token healing: white space at a prompt's end belongs to the token that follows it. So the model does not
/// read it, and is forced to generate it again.
std::pair<std::string_view, std::string> split_trailing_space(std::string_view prompt,
                                                              const Vocabulary& vocabulary) {
  const std::string_view text = prompt.substr(0, prompt.find_last_not_of(" \t\r\n") + 1);
  if (is_blank_line(text) || text == prompt) return {text, ""};
  return {text, std::string(vocabulary.keeps_layout() ? prompt.substr(text.size()) : " ")};
}

}  // namespace

std::vector<Completion> Model::generate(std::span<const std::string> prompts,
                                        const GenerateSettings& settings, int64_t before) {
  const Vocabulary& vocabulary = view().vocabulary;
  const SearchSettings search{.beam = 1, .sampling = settings.sampling};
  const int64_t longest = context_ - 1;
  // A long prompt leaves at least a quarter of the context for its completion.
  const int64_t longest_prompt = longest - std::min(settings.max_new_tokens, context_ / 4);
  std::vector<Completion> completions;
  std::vector<SearchInput> inputs;
  std::vector<int64_t> costs;
  for (const std::string& prompt : prompts) {
    const auto [text, space] = split_trailing_space(prompt, vocabulary);
    const std::vector<int32_t> tokens = vocabulary.encode(text);
    const int64_t length = std::min(std::ssize(tokens), longest_prompt);
    inputs.push_back({{tokens.end() - length, tokens.end()},
                      std::min(length + settings.max_new_tokens, longest),
                      search.random_for_line(before + std::ssize(inputs)),
                      space});
    costs.push_back(std::max(least_prompt_cost, length));
    completions.push_back({.dropped_tokens = std::ssize(tokens) - length});
  }
  std::vector<std::string> texts =
      map_over_batches(view(), costs, batch_tokens_, [&](const Assignment& batch) {
        std::vector<std::string> found;
        for (const auto& best : search_.run(index_select(inputs, batch), search))
          found.push_back(best.front().text);
        return found;
      });
  for (size_t i = 0; i < inputs.size(); ++i)
    completions[i].text =
        texts[i].erase(0, vocabulary.decode(inputs[i].tokens).size() + inputs[i].forced_text.size());
  return completions;
}

}  // namespace heddle
