/// Tables for a terminal.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace heddle {

using Cells = std::vector<std::string>;

/// The first and the last column are set to the left, and the others to the right.
std::string aligned(std::span<const Cells> rows);

}  // namespace heddle
