/// Learns the merges of byte-pair encoding in time that is linear in the distinct words. SentencePiece's
/// trainer goes over all pairs of symbols after every hundred merges, and text without spaces has millions of
/// them.
#pragma once

#include <vector>

#include "io/text/word_counts.hpp"

namespace heddle {

/// The texts of up to `count` pieces, the first merge first. As in SentencePiece, a piece has up to 16
/// characters of one script, and perhaps a space before them. It may also be all white space. Only spaces and
/// the characters of the `alphabet` are merged.
std::vector<std::string> learn_bpe(const WordCounts& words, std::u32string_view alphabet, std::size_t count);

}  // namespace heddle
