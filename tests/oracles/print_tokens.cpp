/// print_tokens FOLDER decoder|other [SOURCE_LANGUAGE TARGET_LANGUAGE]: what an imported tokenizer makes of
/// each line of JSON, which is a text or a list of ids.
#include <iostream>
#include <nlohmann/json.hpp>

#include "io/text/imported_tokenizer.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {
namespace {

nlohmann::json tokens_of(const std::string& text, const Vocabulary& vocabulary) {
  const SpecialTokens& specials = vocabulary.source_specials();
  const std::vector<int32_t> plain = vocabulary.encode(text);
  std::vector<int32_t> pair = plain;
  for (const auto* part : {&specials.between, &plain}) pair.insert(pair.end(), part->begin(), part->end());
  return {{"plain", plain},
          {"source", specials.around(plain)},
          {"target", vocabulary.target_specials().around(vocabulary.encode_target(text))},
          {"pair", specials.around(pair)},
          {"masked", vocabulary.mask() ? vocabulary.encode_with_masks(text) : plain},
          {"starts_prompts", vocabulary.starts_prompts()}};
}

void print_tokens(const std::vector<std::string>& words) {
  TokenizerImport model{.decoder_only = words.at(2) == "decoder"};
  if (words.size() > 3) {
    model.source_language = words.at(3);
    model.target_language = words.at(4);
  }
  const Vocabulary vocabulary = import_tokenizer(words.at(1), model);
  for (std::string line; std::getline(std::cin, line);) {
    const nlohmann::json given = nlohmann::json::parse(line);
    std::cout << (given.is_string()
                      ? tokens_of(given, vocabulary)
                      : nlohmann::json(vocabulary.decode_document(given.get<std::vector<int32_t>>())))
              << '\n';
  }
}

}  // namespace
}  // namespace heddle

int main(int count, char** words) {
  try {
    heddle::print_tokens({words, words + count});
  } catch (const heddle::InputError& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
