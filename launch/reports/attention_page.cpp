#include "launch/reports/attention_page.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "launch/reports/html.hpp"

namespace heddle {

namespace {

constexpr std::string_view attention_style =
#include "attention.css.inc"
    ;
constexpr std::string_view attention_script =
#include "attention.js.inc"
    ;

/// A row or a column of a map.
struct Strip {
  std::string label;
  Range tokens;
};

using Strips = std::vector<Strip>;

/// One for each token, but the bytes that spell a character which the vocabulary lacks share one.
Strips strips_of(std::span<const int32_t> tokens_and_eos, const Vocabulary& vocabulary) {
  constexpr int64_t longest_character = 4;
  const int64_t count = std::ssize(tokens_and_eos) - 1;
  const auto text_of = [&](Range range) {
    const int32_t first = tokens_and_eos[range.begin];
    // An imported vocabulary decodes its special tokens to nothing.
    if (vocabulary.is_imported() && !vocabulary.is_text(first)) return vocabulary.piece(first);
    return vocabulary.decode(tokens_and_eos.subspan(range.begin, range.size()));
  };
  Strips strips;
  for (int64_t first = 0; first < count; first = strips.back().tokens.end) {
    Range range{first, first + 1};
    for (int64_t end = first + 1; end <= std::min(count, first + longest_character); ++end) {
      if (text_of({first, end}).find("\uFFFD") != std::string::npos) continue;
      range.end = end;
      break;
    }
    std::string label = text_of(range);
    if (vocabulary.starts_word(tokens_and_eos[first]))
      label.replace(0, vocabulary.is_imported() && label.starts_with(' ') ? 1 : 0, "\u2581");
    strips.push_back({label, range});
  }
  strips.push_back({"(end)", {count, count + 1}});
  return strips;
}

/// What the decoder reads is its target, behind a start.
Strips shifted_right(Strips strips) {
  strips.pop_back();
  for (Strip& strip : strips) strip.tokens = strip.tokens.shifted(1);
  strips.insert(strips.begin(), {"(start)", {0, 1}});
  return strips;
}

/// Row by row, in thousandths. A strip's keys add up, and its queries are averaged.
std::vector<int> cells_of(const AttentionMaps::Weights& weights, const Strips& rows, const Strips& columns) {
  std::vector<int> cells;
  for (const Strip& row : rows) {
    for (const Strip& column : columns) {
      double sum = 0;
      for (int64_t i = row.tokens.begin; i < row.tokens.end; ++i) {
        for (int64_t j = column.tokens.begin; j < column.tokens.end; ++j) sum += weights[i][j];
      }
      cells.push_back(static_cast<int>(std::lround(1000 * sum / static_cast<double>(row.tokens.size()))));
    }
  }
  return cells;
}

struct Kind {
  const char* heading;
  const char* stack;
  const char* sublayer;
  Strips rows;
  Strips columns;
};

/// The script draws the data that each figure holds. A model without this kind has none.
std::string figure_of(const Kind& kind, const AttentionMaps& maps) {
  nlohmann::json data;
  for (const Strip& strip : kind.rows) data["rows"].push_back(strip.label);
  for (const Strip& strip : kind.columns) data["columns"].push_back(strip.label);
  for (int layer = 0;; ++layer) {
    const auto heads = maps.heads.find(fmt::format("{}/{}/{}", kind.stack, layer, kind.sublayer));
    if (heads == maps.heads.end()) break;
    for (const auto& head : heads->second)
      data["layers"][layer].push_back(cells_of(head, kind.rows, kind.columns));
  }
  if (!data.contains("layers")) return "";
  return fmt::format("<h3>{}</h3>\n<figure><script type=\"application/json\">{}</script></figure>\n",
                     kind.heading, boost::replace_all_copy(data.dump(), "<", "\\u003c"));
}

}  // namespace

std::string attention_html(const std::string& title, std::span<const AttentionMaps> sentences,
                           const Vocabulary& vocabulary) {
  std::string body = fmt::format(
      "<h1>{}</h1>\n<p class=\"aside\">Each row shows where one token looks, and adds up to 1. In the "
      "decoder it is named for the token that is predicted there. \u2581 begins a word. Choose a head to see "
      "it with its tokens.</p>\n",
      escaped(title));
  body += R"(<p class="aside">0 <span class="scale"></span> 1, with 0.25 in the middle</p>)";
  for (const AttentionMaps& maps : sentences) {
    const Strips source = strips_of(maps.source, vocabulary);
    const Strips target = strips_of(maps.target, vocabulary);
    const std::string sentence = vocabulary.decode(maps.source);
    const std::string translation = vocabulary.decode(maps.target);
    body += fmt::format(
        "<section>\n<h2 dir=\"auto\"{}>{}</h2>\n<p class=\"translation\" dir=\"auto\"{}>{}</p>\n",
        lang_attribute(sentence), escaped(sentence), lang_attribute(translation), escaped(translation));
    for (const Kind& kind :
         {Kind{"Encoder self-attention", "encoder", "self_attention", source, source},
          Kind{"Decoder self-attention", "decoder", "self_attention", target, shifted_right(target)},
          Kind{"Cross-attention", "decoder", "cross_attention", target, source}}) {
      body += figure_of(kind, maps);
    }
    body += "</section>\n";
  }
  if (sentences.empty()) body += "<p>The input had no line to draw.</p>\n";
  return page_html(title, attention_style, body, std::string(attention_script));
}

}  // namespace heddle
