/// Detects, by script, the languages that have no spaces between words.
#pragma once

#include <span>
#include <string>

namespace heddle {

/// The BCP 47 tag, such as zh, ja, ko or th, if such scripts make up over a third of the words. Else it is
/// empty, as for English that quotes some Japanese names. Korean counts, since a space there follows a word
/// together with its particles.
std::string language_by_script(std::span<const std::string> lines);

}  // namespace heddle
