/// Attention maps as one page: every head as a small picture, and one at a time with its tokens.
#pragma once

#include "model/inference/attention_maps.hpp"

namespace heddle {

std::string attention_html(const std::string& title, std::span<const AttentionMaps> sentences,
                           const Vocabulary& vocabulary);

}  // namespace heddle
