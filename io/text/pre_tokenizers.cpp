/// The pre-tokenizers of a tokenizer.json.
#include <unicode/uchar.h>

#include <cctype>
#include <map>
#include <nlohmann/json.hpp>

#include "io/text/text_pattern.hpp"
#include "io/text/tokenizer_steps.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

namespace {

/// What becomes of the matches at which a segment is split.
enum class Delimiter { removed, isolated, merged_with_previous, merged_with_next, contiguous };

Delimiter delimiter_named(const std::string& name) {
  using enum Delimiter;
  const std::map<std::string, Delimiter> all{{"Removed", removed},
                                             {"Isolated", isolated},
                                             {"MergedWithPrevious", merged_with_previous},
                                             {"MergedWithNext", merged_with_next},
                                             {"Contiguous", contiguous}};
  if (!all.contains(name)) refuse_part("behavior", name);
  return all.at(name);
}

/// Whether two neighbouring spans stay in one word, given which of them are delimiters.
bool stay_together(Delimiter rule, bool left, bool right) {
  if (rule == Delimiter::merged_with_previous) return !left && right;
  if (rule == Delimiter::merged_with_next) return left && !right;
  return rule == Delimiter::contiguous && left == right;
}

/// With `invert`, the delimiters are what lies between the matches.
PreTokenizer splitting(TextPattern pattern, Delimiter rule, bool invert = false) {
  return [pattern = std::move(pattern), rule, invert](const TextSegment& segment, const OnSegment& on_word) {
    const std::string_view text = segment.text;
    size_t word_begin = 0;
    size_t done = 0;
    bool after_delimiter = false;
    const auto end_word = [&] {
      const bool leads = word_begin == 0;
      if (done > word_begin && !(rule == Delimiter::removed && after_delimiter)) {
        on_word({std::string(text.substr(word_begin, done - word_begin)), leads && segment.is_first,
                 leads && segment.continues});
      }
      word_begin = done;
    };
    const auto add_span = [&](size_t end, bool is_delimiter) {
      if (!stay_together(rule, after_delimiter, is_delimiter)) end_word();
      after_delimiter = is_delimiter;
      done = end;
    };
    pattern(text, [&](std::string_view match) {
      const size_t begin = match.data() - text.data();
      if (begin > done) add_span(begin, invert);
      add_span(begin + match.size(), !invert);
    });
    if (done < text.size()) add_span(text.size(), invert);
    end_word();
  };
}

/// `rewrite(segment)` changes it in place.
template <class Rewrite>
PreTokenizer rewriting_segments(Rewrite rewrite) {
  return [rewrite](TextSegment&& segment, const OnSegment& on_word) {
    rewrite(segment);
    on_word(std::move(segment));
  };
}

bool is_bert_punctuation(char32_t letter) {
  return letter < 0x80 ? std::ispunct(static_cast<int>(letter)) != 0
                       : (bert_category(letter) & U_GC_P_MASK) != 0;
}

bool is_numeric(char32_t letter) { return (U_GET_GC_MASK(static_cast<UChar32>(letter)) & U_GC_N_MASK) != 0; }

void add_byte_level(const nlohmann::json& step, std::vector<PreTokenizer>& all) {
  // ICU repeats [\s] in constant memory, but \s with a stack frame for each character.
  constexpr const char* gpt2_words =
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|[\s]+(?!\S)|[\s]+)";
  if (step.value("add_prefix_space", true)) {
    all.push_back(rewriting_segments([](TextSegment& segment) {
      if (!segment.continues && !segment.text.starts_with(' ')) segment.text.insert(0, 1, ' ');
    }));
  }
  if (step.value("use_regex", true)) all.push_back(splitting(regex_pattern(gpt2_words), Delimiter::isolated));
  all.push_back(rewriting_segments([](TextSegment& segment) {
    for (const unsigned char byte : std::exchange(segment.text, {}))
      append_character(segment.text, byte_level_character(byte));
  }));
}

void add_metaspace(const nlohmann::json& step, std::vector<PreTokenizer>& all) {
  const std::string mark = step.at("replacement");
  const std::string scheme = prepend_scheme_of(step);
  all.push_back(rewriting_segments([mark, scheme, spaces = string_pattern(" ")](TextSegment& segment) {
    segment.text = replace_matches(segment.text, spaces, mark);
    const bool prepends = scheme == "always" || (scheme == "first" && segment.is_first);
    if (prepends && !segment.continues && !segment.text.starts_with(mark)) segment.text.insert(0, mark);
  }));
  if (step.value("split", true)) all.push_back(splitting(string_pattern(mark), Delimiter::merged_with_next));
}

void add_pre_tokenizers(const nlohmann::json& step, std::vector<PreTokenizer>& all) {
  using enum Delimiter;
  const std::string type = step.at("type");
  if (type == "ByteLevel") {
    add_byte_level(step, all);
  } else if (type == "Metaspace") {
    add_metaspace(step, all);
  } else if (type == "BertPreTokenizer") {
    all.push_back(splitting(character_pattern(is_white_space), removed));
    all.push_back(splitting(character_pattern(is_bert_punctuation), isolated));
  } else if (type == "WhitespaceSplit") {
    all.push_back(splitting(character_pattern(is_white_space), removed));
  } else if (type == "Whitespace") {
    all.push_back(splitting(regex_pattern(R"(\w+|[^\w\s]+)"), removed, true));
  } else if (type == "Punctuation") {
    all.push_back(splitting(character_pattern(is_bert_punctuation),
                            delimiter_named(step.value("behavior", "Isolated"))));
  } else if (type == "Digits") {
    all.push_back(splitting(character_pattern(is_numeric),
                            step.value("individual_digits", false) ? isolated : contiguous));
  } else if (type == "Split") {
    all.push_back(splitting(pattern_from(step.at("pattern")), delimiter_named(step.at("behavior")),
                            step.value("invert", false)));
  } else {
    refuse_part("pre_tokenizer", type);
  }
}

}  // namespace

std::vector<PreTokenizer> pre_tokenizers_from(const nlohmann::json& part) {
  std::vector<PreTokenizer> all;
  for (const nlohmann::json* step : steps_of(part, "pretokenizers")) add_pre_tokenizers(*step, all);
  return all;
}

}  // namespace heddle
