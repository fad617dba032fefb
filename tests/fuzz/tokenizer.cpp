/// libFuzzer's target for BLEU's tokenisers.
#include "tests/support/tokenizer_laws.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  heddle::check_tokenizers({data, data + size});
  return 0;
}
