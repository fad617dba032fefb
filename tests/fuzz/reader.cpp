/// libFuzzer's target for the text reader. The last two bytes of an input choose how the others are read.
#include "tests/support/reader_laws.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size >= 2) heddle::check_reader({data, data + size - 2}, data[size - 2], data[size - 1]);
  return 0;
}
