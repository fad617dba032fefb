/// Model::generate: continues prompts with a decoder-only model, or answers them with an encoder-decoder.
#include "io/text/unicode.hpp"
#include "model/inference/data_parallel_inference.hpp"
#include "model/inference/model.hpp"

namespace heddle {

namespace {

/// What a prompt counts for in a batch. Each step reads all the weights, so it should serve many prompts:
/// they are prefilled in up to four batches. But each also takes a row of logits and of the KV cache at every
/// step.
int64_t prompt_cost(int64_t length) { return std::max<int64_t>(16, length / 4); }

/// Token healing: white space at a prompt's end belongs to the token that follows it. So the model does not
/// read it, and is forced to generate it again. An imported model reads it, as in transformers.
std::pair<std::string_view, std::string> split_trailing_space(std::string_view prompt,
                                                              const Vocabulary& vocabulary) {
  if (vocabulary.is_imported()) return {prompt, ""};
  const std::string_view text = prompt.substr(0, prompt.find_last_not_of(" \t\r\n") + 1);
  if (is_blank_line(text) || text == prompt) return {text, ""};
  return {text, std::string(vocabulary.keeps_layout() ? prompt.substr(text.size()) : " ")};
}

/// In bytes, of whole characters. An imported tokenizer may decode a prompt's end anew when tokens follow it.
size_t common_prefix(std::string_view text, std::string_view prompt) {
  size_t size = std::ranges::mismatch(text, prompt).in1 - text.begin();
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  return size;
}

}  // namespace

std::vector<Completion> Model::generate(std::span<const std::string> prompts,
                                        const GenerateSettings& settings, int64_t before) {
  const Vocabulary& vocabulary = view().vocabulary;
  const SearchSettings search{.beam = 1,
                              .sampling = settings.sampling,
                              .penalties = settings.penalties,
                              .keeps_line_ends = view().writes_line_ends(),
                              .scores_last_eos = false,
                              .prefill_tokens = batch_tokens_};
  std::vector<Completion> completions;
  if (view().config.has_source()) {
    const TranslateSettings as_sources{
        .search = search, .max_new_tokens = settings.max_new_tokens, .splits_sentences = false};
    for (const auto& [best, parts] : translate(prompts, as_sources, before))
      completions.push_back({.text = best.front().text, .parts = std::ssize(parts.sources)});
    return completions;
  }

  const int64_t longest = context_ - (vocabulary.starts_prompts() ? 1 : 0);
  // A long prompt leaves at least a quarter of the context for its completion.
  const int64_t longest_prompt = longest - std::min(settings.max_new_tokens, context_ / 4);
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
    costs.push_back(prompt_cost(length));
    completions.push_back({.dropped_tokens = std::ssize(tokens) - length});
  }
  std::vector<std::string> texts =
      map_over_batches(view(), costs, batch_tokens_, [&](const Assignment& batch) {
        std::vector<std::string> found;
        for (const auto& best : search_.run(index_select(inputs, batch), search))
          found.push_back(best.front().text);
        return found;
      });
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<int32_t>& prompt = inputs[i].tokens;
    const std::string read =
        search.keeps_line_ends ? vocabulary.decode_document(prompt) : vocabulary.decode(prompt);
    completions[i].text = texts[i].erase(0, common_prefix(texts[i], read) + inputs[i].forced_text.size());
  }
  return completions;
}

}  // namespace heddle
