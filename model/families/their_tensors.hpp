/// The tensors of a Hugging Face folder, under the names that a family's rules have.
#pragma once

#include <memory>

#include "io/storage/safetensors.hpp"
#include "model/families/family.hpp"

namespace heddle {

/// Names lose the base model's prefix, gamma and beta become weight and bias, tied copies become one, and
/// buffers such as position_ids are left out. Whatever is wrong is an InputError that names the file.
class TheirTensors {
 public:
  TheirTensors(const fs::path& folder, const Family& family);

  const std::vector<fs::path>& files() const { return files_; }
  bool has_prefix() const { return has_prefix_; }
  bool has(const std::string& name) const { return stored_names_.contains(name); }

  /// Refuses a tensor that is missing or has another shape.
  LazyTensor take(const std::string& name, const std::vector<int64_t>& shape);

  /// Makes the copy stand for the tensor of this name, unless both are there and differ. Returns whether it
  /// did.
  bool tie(const std::string& name, const std::string& copy);
  /// The same, and refuses two that differ.
  void require_tied(const std::string& name, const std::string& copy);

  /// Those that were never taken. Refuses one that belongs to the base model, which config.json then does not
  /// describe.
  LazyTensors spare() const;

 private:
  LazyTensor lazy(const std::string& name) const;
  std::string file_of(const std::string& name) const;

  const Family& family_;
  fs::path listing_;  ///< model.safetensors, or the index of its shards
  std::vector<fs::path> files_;
  std::shared_ptr<const Safetensors> tensors_;
  std::map<std::string, std::string> stored_names_;
  std::set<std::string> taken_;
  bool has_prefix_ = false;
};

}  // namespace heddle
