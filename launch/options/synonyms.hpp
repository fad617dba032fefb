/// The names that users bring from fairseq, Megatron-LM, Marian, OpenNMT, transformers and Slurm.
#pragma once

#include <string>
#include <vector>

namespace heddle {

/// The options, settings or commands that serve the same end, in any command. `usual` is in lower case, with
/// hyphens between its words.
std::vector<std::string> our_names_for(const std::string& usual);

}  // namespace heddle
