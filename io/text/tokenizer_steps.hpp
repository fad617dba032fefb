/// The steps of a tokenizer.json on either side of its model, as Hugging Face's tokenizers library defines
/// them. Each is made from its part of the file, and is safe to call from several threads.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "parallel/core/messages.hpp"

namespace heddle {

/// A part of a text. The pre-tokenizer cuts it into the words that the model encodes one by one.
struct TextSegment {
  std::string text;
  bool is_first = false;   ///< nothing came before it
  bool continues = false;  ///< it follows other tokens directly, so no step may begin a word here
};

using Normalizer = std::function<void(TextSegment&)>;
std::vector<Normalizer> normalizers_from(const nlohmann::json& part);

using OnSegment = std::function<void(TextSegment)>;
/// Passes on the segment's words, none of which is empty. They go one by one, so a long text needs no list.
using PreTokenizer = std::function<void(TextSegment, const OnSegment& on_word)>;
std::vector<PreTokenizer> pre_tokenizers_from(const nlohmann::json& part);

struct TokenDecoder {
  /// Rewrites the tokens of a text. After the last decoder they are joined.
  std::function<void(std::vector<std::string>&)> decode;
  /// Rewrites one token in the middle of a text, which may leave it a part of a character. May be empty.
  std::function<void(std::string&)> spell;
};
std::vector<TokenDecoder> decoders_from(const nlohmann::json& part);

/// Removes the spaces that a text of words gains before punctuation and English contractions.
void clean_up_spaces(std::string& text);

/// The steps of a part, which may be null, one step, or a Sequence that lists them under `key`.
std::vector<const nlohmann::json*> steps_of(const nlohmann::json& part, const char* key);

/// The character that stands for a byte in byte-level BPE.
char32_t byte_level_character(unsigned char byte);

/// Metaspace's rule for putting a space before a segment: always, first or never.
std::string prepend_scheme_of(const nlohmann::json& metaspace);

/// Unicode's White_Space property.
bool is_white_space(char32_t letter);
/// The bytes of white space that the text begins with, and that it ends with.
std::size_t leading_space(std::string_view text);
std::size_t trailing_space(std::string_view text);

/// The general category, as a mask of ICU's, in Unicode 8 or 9. Some tables of the tokenizers library are so
/// old.
std::uint32_t category_in_unicode(int version, char32_t letter);
inline std::uint32_t bert_category(char32_t letter) { return category_in_unicode(8, letter); }

[[noreturn]] inline void refuse_part(std::string_view part, std::string_view name) {
  throw InputError("the {} {} is not supported", part, name);
}

}  // namespace heddle
