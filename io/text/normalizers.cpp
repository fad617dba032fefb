/// The normalizers of a tokenizer.json.
#include <unicode/uniset.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "io/text/character_map.hpp"
#include "io/text/icu.hpp"
#include "io/text/text_pattern.hpp"
#include "io/text/tokenizer_steps.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

namespace {

/// `write(letter, text)` appends what takes each letter's place.
template <class Write>
Normalizer rewriting_characters(Write write) {
  return [write](TextSegment& segment) {
    std::string result;
    for (size_t at = 0; at < segment.text.size();) write(next_character(segment.text, at), result);
    segment.text = std::move(result);
  };
}

/// The tables of the tokenizers library are those of Unicode 9, so it leaves later characters as they are.
Normalizer normal_form(const std::string& form) {
  UErrorCode opening = U_ZERO_ERROR;
  const icu::Normalizer2* rules =
      icu::Normalizer2::getInstance(nullptr, form.starts_with("NFK") ? "nfkc" : "nfc",
                                    form.ends_with('C') ? UNORM2_COMPOSE : UNORM2_DECOMPOSE, opening);
  const auto known = std::make_shared<icu::UnicodeSet>(u"[:age=9.0:]", opening);
  check_icu(opening);
  known->freeze();
  return [rules, known](TextSegment& segment) {
    UErrorCode status = U_ZERO_ERROR;
    icu::UnicodeString result;
    segment.text =
        from_icu(icu::FilteredNormalizer2(*rules, *known).normalize(to_icu(segment.text), result, status));
    check_icu(status);
  };
}

/// Letter by letter, so a final sigma is like any other.
void write_lower_case(char32_t letter, std::string& text) {
  if (letter == U'\u0130') {
    text += "i\u0307";
  } else {
    append_character(text, u_tolower(static_cast<UChar32>(letter)));
  }
}

void write_unless_mark(char32_t letter, std::string& text) {
  if ((category_in_unicode(9, letter) & U_GC_M_MASK) == 0) append_character(text, letter);
}

void write_bert_clean(char32_t letter, std::string& text) {
  const bool is_control = (bert_category(letter) & (U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CO_MASK)) != 0 &&
                          letter != '\t' && letter != '\n' && letter != '\r';
  if (!is_control && letter != U'\uFFFD') append_character(text, is_white_space(letter) ? U' ' : letter);
}

void write_bert_chinese(char32_t letter, std::string& text) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> blocks{{{0x3400, 0x4DBF},
                                                                 {0x4E00, 0x9FFF},
                                                                 {0xF900, 0xFAFF},
                                                                 {0x20000, 0x2A6DF},
                                                                 {0x2A700, 0x2B81F},
                                                                 {0x2B920, 0x2CEAF},
                                                                 {0x2F800, 0x2FA1F}}};
  const bool is_chinese = std::ranges::any_of(
      blocks, [&](auto block) { return letter >= block.first && letter <= block.second; });
  if (is_chinese) text += ' ';
  append_character(text, letter);
  if (is_chinese) text += ' ';
}

void write_unless_bert_accent(char32_t letter, std::string& text) {
  if (bert_category(letter) != U_GC_MN_MASK) append_character(text, letter);
}

void add_bert_normalizers(const nlohmann::json& step, std::vector<Normalizer>& all) {
  const bool lowers = step.value("lowercase", true);
  const nlohmann::json strips = step.value("strip_accents", nlohmann::json());
  if (step.value("clean_text", true)) all.push_back(rewriting_characters(write_bert_clean));
  if (step.value("handle_chinese_chars", true)) all.push_back(rewriting_characters(write_bert_chinese));
  if (strips.is_null() ? lowers : strips.get<bool>()) {
    all.push_back(normal_form("NFD"));
    all.push_back(rewriting_characters(write_unless_bert_accent));
  }
  if (lowers) all.push_back(rewriting_characters(write_lower_case));
}

Normalizer normalizer_from(const nlohmann::json& step) {
  const std::string type = step.at("type");
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") return normal_form(type);
  if (type == "Lowercase") return rewriting_characters(write_lower_case);
  if (type == "StripAccents") return rewriting_characters(write_unless_mark);
  if (type == "Precompiled") {
    return [map = CharacterMap(step.at("precompiled_charsmap"))](TextSegment& segment) {
      segment.text = map.apply(segment.text);
    };
  }
  if (type == "Replace") {
    return [pattern = pattern_from(step.at("pattern")), by = step.at("content").get<std::string>()](
               TextSegment& segment) { segment.text = replace_matches(segment.text, pattern, by); };
  }
  if (type == "Prepend") {
    return [prefix = step.at("prepend").get<std::string>()](TextSegment& segment) {
      if (!segment.continues && !segment.text.empty()) segment.text.insert(0, prefix);
    };
  }
  if (type == "Strip") {
    return [left = step.at("strip_left").get<bool>(),
            right = step.at("strip_right").get<bool>()](TextSegment& segment) {
      if (right) segment.text.resize(segment.text.size() - trailing_space(segment.text));
      if (const size_t length = left ? leading_space(segment.text) : 0; length > 0)
        segment = {segment.text.substr(length)};
    };
  }
  refuse_part("normalizer", type);
}

}  // namespace

std::vector<Normalizer> normalizers_from(const nlohmann::json& part) {
  std::vector<Normalizer> all;
  for (const nlohmann::json* step : steps_of(part, "normalizers")) {
    if (step->at("type") == "BertNormalizer") {
      add_bert_normalizers(*step, all);
    } else {
      all.push_back(normalizer_from(*step));
    }
  }
  return all;
}

}  // namespace heddle
