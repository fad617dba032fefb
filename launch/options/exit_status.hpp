/// How a command can end.
#pragma once

namespace heddle::exit_status {

constexpr int done = 0;
constexpr int failed = 1;
constexpr int bad_input = 2;
constexpr int stopped_and_saved = 75;

}  // namespace heddle::exit_status
