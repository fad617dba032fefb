/// Matrix products by oneDNN.
#pragma once

#include <memory>

#include "model/kernels/kernels.hpp"

namespace heddle {

bool cpu_has_bf16();

/// Keeps a primitive for each shape that it has seen, since making one takes as long as a small product.
class Products {
 public:
  Products();
  ~Products();

  void run(const Product& product);

 private:
  struct Cache;
  std::unique_ptr<Cache> cache_;
};

}  // namespace heddle
