/// The decoders of a tokenizer.json.
#include <boost/algorithm/string.hpp>
#include <nlohmann/json.hpp>
#include <optional>
#include <unordered_map>

#include "io/text/piece_file.hpp"
#include "io/text/text_pattern.hpp"
#include "io/text/tokenizer_steps.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

namespace {

using TokenTexts = std::vector<std::string>;

/// One that treats each token alike, wherever it stands.
TokenDecoder for_each_token(const std::function<void(std::string&)>& spell) {
  return {[spell](TokenTexts& tokens) { std::ranges::for_each(tokens, spell); }, spell};
}

void fuse_tokens(TokenTexts& tokens) { tokens = {boost::join(tokens, "")}; }

/// An added token may have other characters, and then stays as it is.
void spell_byte_level(std::string& token) {
  static const std::unordered_map<char32_t, char> byte_of = [] {
    std::unordered_map<char32_t, char> all;
    for (int byte = 0; byte < 256; ++byte) all[byte_level_character(byte)] = static_cast<char>(byte);
    return all;
  }();
  std::string bytes;
  for (size_t at = 0; at < token.size();) {
    const auto found = byte_of.find(next_character(token, at));
    if (found == byte_of.end()) return;
    bytes += found->second;
  }
  token = std::move(bytes);
}

/// A run of byte tokens that is not UTF-8 becomes one U+FFFD for each of them.
void decode_byte_tokens(TokenTexts& tokens) {
  TokenTexts result;
  std::string run;
  const auto end_run = [&] {
    if (utf8(code_points(run)) != run) {
      result.insert(result.end(), run.size(), "\uFFFD");
    } else if (!run.empty()) {
      result.push_back(run);
    }
    run.clear();
  };
  for (std::string& token : tokens) {
    if (const std::optional<char> byte = byte_named(token)) {
      run += *byte;
    } else {
      end_run();
      result.push_back(std::move(token));
    }
  }
  end_run();
  tokens = std::move(result);
}

void spell_byte_token(std::string& token) {
  if (const std::optional<char> byte = byte_named(token)) token = {*byte};
}

TokenDecoder word_piece_decoder(const std::string& prefix, bool cleans_up) {
  const auto spell = [prefix](std::string& token) {
    token = token.starts_with(prefix) ? token.substr(prefix.size()) : ' ' + token;
  };
  const auto decode = [spell, cleans_up](TokenTexts& tokens) {
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (i > 0) spell(tokens[i]);
      if (cleans_up) clean_up_spaces(tokens[i]);
    }
  };
  return {decode, spell};
}

TokenDecoder metaspace_decoder(const std::string& mark, bool prepends) {
  const TokenDecoder spaces =
      for_each_token([mark](std::string& token) { boost::replace_all(token, mark, " "); });
  const auto decode = [spaces, mark, prepends](TokenTexts& tokens) {
    if (prepends && !tokens.empty()) boost::erase_all(tokens.front(), mark);
    spaces.decode(tokens);
  };
  return {decode, spaces.spell};
}

/// It follows Fuse, and so strips the ends of the whole text.
TokenDecoder strip_decoder(const std::string& content, int64_t start, int64_t stop) {
  if (content.empty()) refuse_part("decoder", "Strip without content");
  return {[=](TokenTexts& tokens) {
    for (std::string& token : tokens) {
      std::string_view rest = token;
      for (int64_t i = 0; i < start && rest.starts_with(content); ++i) rest.remove_prefix(content.size());
      for (int64_t i = 0; i < stop && rest.ends_with(content); ++i) rest.remove_suffix(content.size());
      token = std::string(rest);
    }
  }};
}

/// As Python's str.strip.
void strip_white_space(TokenTexts& tokens) {
  tokens = {utf8(boost::trim_copy_if(code_points(boost::join(tokens, "")), is_space))};
}

TokenDecoder decoder_from(const nlohmann::json& step) {
  const std::string type = step.at("type");
  if (type == "ByteLevel") return for_each_token(spell_byte_level);
  if (type == "WordPiece") return word_piece_decoder(step.value("prefix", "##"), step.value("cleanup", true));
  if (type == "Metaspace")
    return metaspace_decoder(step.at("replacement"), prepend_scheme_of(step) != "never");
  if (type == "ByteFallback") return {decode_byte_tokens, spell_byte_token};
  if (type == "Fuse") return {fuse_tokens};
  if (type == "StripWhiteSpace") return {strip_white_space};  // no file has it
  if (type == "Strip") return strip_decoder(step.at("content"), step.at("start"), step.at("stop"));
  if (type == "Replace") {
    return for_each_token([pattern = pattern_from(step.at("pattern")),
                           by = step.at("content").get<std::string>()](std::string& token) {
      token = replace_matches(token, pattern, by);
    });
  }
  refuse_part("decoder", type);
}

}  // namespace

std::vector<TokenDecoder> decoders_from(const nlohmann::json& part) {
  if (part.is_null()) {
    return {{[](TokenTexts& tokens) { tokens = {boost::join(tokens, " ")}; },
             [](std::string& token) { token.insert(0, " "); }}};
  }
  std::vector<TokenDecoder> all;
  for (const nlohmann::json* step : steps_of(part, "decoders")) all.push_back(decoder_from(*step));
  return all;
}

void clean_up_spaces(std::string& text) {
  for (const std::string_view spaced :
       {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    if (text.find(spaced) != std::string::npos)
      boost::replace_all(text, spaced, boost::trim_copy(std::string(spaced)));
  }
}

}  // namespace heddle
