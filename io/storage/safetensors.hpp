/// Hugging Face's file of tensors: the length of a JSON header in 8 bytes, that header, and then the values.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "io/storage/files.hpp"

namespace heddle {

using Shapes = std::map<std::string, std::vector<int64_t>>;

/// Vectors and matrices, in fp32. It asks for some rows of one tensor at a time.
void write_safetensors(
    const fs::path& path, const Shapes& shapes,
    const std::function<std::vector<float>(const std::string& name, Range rows)>& values_of);

/// The tensors of one file or of several. Whatever is wrong is an InputError that names the file.
class Safetensors {
 public:
  explicit Safetensors(std::span<const fs::path> files);

  const Shapes& shapes() const { return shapes_; }

  const fs::path& file_of(const std::string& name) const { return locations_.at(name).file; }

  /// Refuses all but a vector or a matrix in fp32, fp16 or bf16.
  void require_readable(const std::string& name) const;
  /// A rectangle of such a tensor. Refuses a value that is not finite.
  std::vector<float> read(const std::string& name, Range rows, Range cols) const;

 private:
  struct Location {
    fs::path file;
    std::string type;
    Range bytes;
  };

  void add(const fs::path& path);

  Shapes shapes_;
  std::map<std::string, Location> locations_;
};

}  // namespace heddle
