#include "model/inference/source_splitter.hpp"

#include <boost/algorithm/string/trim.hpp>

#include "io/text/sentences.hpp"
#include "io/text/task_prefix.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

SourceSplitter::SourceSplitter(std::span<const ModelView> models, int64_t max_length, bool splits_sentences)
    : vocabulary_(models.front().vocabulary),
      max_length_(max_length),
      positions_(max_positions(models)),
      usual_source_(common_training_record(models)
                        .value_or(TrainingDataStats{.usual_source = max_length})
                        .usual_source),
      splits_sentences_(splits_sentences),
      tags_(common_training_record(models).value_or(TrainingDataStats()).tags) {
  for (const std::string& tag : vocabulary_.tags()) {
    if (!is_blank_line(tag)) tags_.insert(tag);
  }
}

/// Besides the known tags, <2de>, __de__ and >>fra<< are tags to any model. Spaces after a tag count with it.
size_t SourceSplitter::end_of_tags(std::string_view text) const {
  const size_t begin = std::min(text.find_first_not_of(" \t"), text.size());
  std::string_view tag = text.substr(begin, text.find_first_of(" \t", begin) - begin);
  if (tag.starts_with(">>") && tag.find("<<") != std::string_view::npos) {
    tag = tag.substr(0, tag.find("<<") + 2);
  } else if (leading_tags(tag).empty() || !(tag.starts_with("<2") || tag.starts_with("__"))) {
    constexpr size_t longest_tag = 128;
    for (tag = tag.substr(0, longest_tag); !tag.empty() && !tags_.contains(std::string(tag));)
      tag.remove_suffix(1);
  }
  const size_t end = begin + tag.size();
  return tag.empty() ? begin : end + end_of_tags(text.substr(end));
}

SourceParts SourceSplitter::split(const TaskPrefix::Source& line) const {
  const SpecialTokens& specials = vocabulary_.source_specials();
  const int64_t room =
      std::clamp<int64_t>(positions_ - specials.count() - std::ssize(line.prefix), 1, max_length_);
  const int64_t length = std::ssize(line.tokens) - std::ssize(line.prefix);
  SourceParts parts;
  if (length <= 0 || is_blank_line(line.text)) return parts;
  if (length <= (splits_sentences_ ? std::min(room, usual_source_) : room)) {
    parts.sources.push_back(specials.around(line.tokens));
    return parts;
  }

  const auto add = [&](std::span<const int32_t> tag_tokens, std::span<const int32_t> words) {
    std::vector<int32_t> source = line.prefix;
    source.insert(source.end(), tag_tokens.begin(), tag_tokens.end());
    source.insert(source.end(), words.begin(), words.end());
    parts.sources.push_back(specials.around(source));
  };
  // In an imported vocabulary, the space after a prefix or a tag may be a part of the next token.
  const auto encode = [&](const std::string& part, bool follows) {
    return follows && vocabulary_.is_imported() && !part.empty() ? vocabulary_.encode_continuation(' ' + part)
                                                                 : vocabulary_.encode(part);
  };
  const bool has_a_prefix = !line.prefix.empty();
  std::string tags = line.text.substr(0, end_of_tags(line.text.substr(0, 1024)));
  const auto encode_tags = [&] {
    return encode(vocabulary_.is_imported() ? boost::trim_copy(tags) : tags, has_a_prefix);
  };
  if (std::ssize(encode_tags()) >= room || is_blank_line(line.text.substr(tags.size()))) tags.clear();
  const std::vector<int32_t> tag_tokens = encode_tags();
  const std::string text = line.text.substr(tags.size());
  for (std::string& sentence : splits_sentences_ ? sentences_of(text) : std::vector{text}) {
    boost::trim(sentence);
    const std::vector<int32_t> tokens = encode(sentence, has_a_prefix || !tags.empty());
    if (tokens.empty() || is_blank_line(sentence)) continue;
    if (const std::vector<int32_t> tagged = encode(tags + sentence, has_a_prefix);
        std::ssize(tagged) <= room) {
      add({}, tagged);
      continue;
    }
    parts.cuts_a_sentence = true;
    for (std::span rest = tokens; !rest.empty();) {
      const int64_t left = std::ssize(rest);
      const std::span words =
          vocabulary_.first_words(rest, divide_up(left, divide_up(left, room - std::ssize(tag_tokens))));
      add(tag_tokens, words);
      rest = rest.subspan(words.size());
    }
  }
  return parts;
}

}  // namespace heddle
