/// Which heddle this is.
#pragma once

#include <string>

namespace heddle {

/// Such as "heddle 0.1.0".
std::string release();

/// That, and then a line each for the commit and for the libraries that it was built with.
std::string version_text();

}  // namespace heddle
