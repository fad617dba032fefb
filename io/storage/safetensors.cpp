#include "io/storage/safetensors.hpp"

#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "io/storage/checksum.hpp"
#include "parallel/core/bfloat16.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

static_assert(std::endian::native == std::endian::little, "as the format is");

namespace {

constexpr int64_t length_bytes = sizeof(uint64_t);

/// In double, since a damaged shape must not overflow.
double count_of(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>());
}

float from_fp16(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  if (exponent == 31) return NAN;
  const float size =
      std::ldexp(static_cast<float>(exponent == 0 ? fraction : fraction + 1024), std::max(exponent, 1) - 25);
  return bits >> 15 == 0 ? size : -size;
}

float from_bf16(uint16_t bits) { return static_cast<float>(std::bit_cast<BFloat16>(bits)); }

template <class T>
std::vector<T> values_at(const fs::path& file, Range bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  File(file, File::Mode::read).read_at(bytes.begin, std::as_writable_bytes(std::span(values)));
  return values;
}

/// `bytes` are those of a matrix with rows of `width` values.
template <class T>
std::vector<T> rectangle_at(const fs::path& path, Range bytes, int64_t width, Range rows, Range cols) {
  const File file(path, File::Mode::read);
  std::vector<T> values(rows.size() * cols.size());
  const int64_t height = cols.size() == width ? rows.size() : 1;
  for (int64_t row = 0; row < rows.size(); row += height) {
    file.read_at(bytes.begin + ((rows.begin + row) * width + cols.begin) * int64_t{sizeof(T)},
                 std::as_writable_bytes(std::span(values).subspan(row * cols.size(), height * cols.size())));
  }
  return values;
}

/// The format has each byte after the header in exactly one tensor.
void require_tiling(const fs::path& path, std::vector<std::pair<Range, std::string>> tensors, int64_t bytes) {
  std::ranges::sort(tensors, {},
                    [](const auto& tensor) { return std::pair(tensor.first.begin, tensor.first.end); });
  int64_t end = 0;
  for (const auto& [range, name] : tensors) {
    if (range.begin != end || range.end < range.begin)
      throw InputError("{} is damaged: {} does not begin where the tensor before it ends", path.string(),
                       name);
    if (range.end > bytes)
      throw InputError("{} is cut short, within {}; download it again", path.string(), name);
    end = range.end;
  }
  if (end != bytes)
    throw InputError("{} is damaged: {} bytes follow its last tensor", path.string(), bytes - end);
}

}  // namespace

void write_safetensors(const fs::path& path, const Shapes& shapes,
                       const std::function<std::vector<float>(const std::string&, Range)>& values_of) {
  nlohmann::json entries = {{"__metadata__", {{"format", "pt"}}}};
  Range bytes;
  for (const auto& [name, shape] : shapes) {
    bytes = {bytes.end, bytes.end + std::llround(count_of(shape) * sizeof(float))};
    entries[name] = {{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {bytes.begin, bytes.end}}};
  }
  std::string header = entries.dump();
  header.resize(round_up(std::ssize(header), length_bytes), ' ');
  const auto length = std::bit_cast<std::array<char, length_bytes>>(uint64_t{header.size()});

  File file(path, File::Mode::create);
  file.write(std::string(length.begin(), length.end()) + header);
  for (const auto& [name, shape] : shapes) {
    // Large, since the rows of a transposed matrix are read from all over its source.
    constexpr int64_t block_elements = 1 << 22;
    const int64_t height = divide_up(block_elements, shape.size() == 2 ? shape.back() : 1);
    for (int64_t row = 0; row < shape.front(); row += height) {
      const std::vector<float> values = values_of(name, {row, std::min(row + height, shape.front())});
      file.write({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
    }
  }
  file.close();
}

Safetensors::Safetensors(std::span<const fs::path> files) {
  for (const fs::path& path : files) {
    try {
      add(path);
    } catch (const nlohmann::json::exception& error) {
      throw InputError("{} has a damaged header: {}", path.string(), error.what());
    }
  }
}

void Safetensors::add(const fs::path& path) {
  require_regular_file(path);
  const auto size = static_cast<int64_t>(fs::file_size(path));
  const int64_t length = size < length_bytes ? 0 : values_at<int64_t>(path, {0, length_bytes}).front();
  if (length < 0 || length > 100'000'000) {
    throw InputError("{} is not a safetensors file; if git made it, git lfs pull fetches the real one",
                     path.string());
  }
  if (length > size - length_bytes)
    throw InputError("{} is cut short, within its header; download it again", path.string());
  const int64_t start = length_bytes + length;
  const auto entries = nlohmann::json::parse(values_at<char>(path, {length_bytes, start}));
  std::vector<std::pair<Range, std::string>> ranges;
  for (const auto& [name, entry] : entries.items()) {
    if (name == "__metadata__") continue;
    if (locations_.contains(name))
      throw InputError("{} and {} both have the tensor {}", file_of(name).string(), path.string(), name);
    ranges.push_back({{entry.at("data_offsets").at(0), entry.at("data_offsets").at(1)}, name});
    shapes_[name] = entry.at("shape").get<std::vector<int64_t>>();
    locations_[name] = {path, entry.at("dtype")};
  }
  require_tiling(path, ranges, size - start);
  for (const auto& [bytes, name] : ranges) locations_[name].bytes = bytes.shifted(start);
}

void Safetensors::require_readable(const std::string& name) const {
  const auto& [file, type, bytes] = locations_.at(name);
  const std::vector<int64_t>& shape = shapes_.at(name);
  if (type != "F32" && type != "F16" && type != "BF16") {
    throw InputError("{}: {} is {}, and not F32, F16 or BF16", file.string(), name, type);
  }
  if (count_of(shape) * (type == "F32" ? 4 : 2) != static_cast<double>(bytes.size())) {
    throw InputError("{} is damaged: the bytes of {} do not fit its shape", file.string(), name);
  }
  if (shape.empty() || shape.size() > 2 || std::ranges::min(shape) < 1)
    throw InputError("{}: {} is neither a vector nor a matrix", file.string(), name);
}

std::vector<float> Safetensors::read(const std::string& name, Range rows, Range cols) const {
  require_readable(name);
  const auto& [file, type, bytes] = locations_.at(name);
  const int64_t width = shapes_.at(name).size() == 2 ? shapes_.at(name).back() : 1;
  std::vector<float> values;
  if (type == "F32") {
    values = rectangle_at<float>(file, bytes, width, rows, cols);
  } else {
    const std::vector<uint16_t> halves = rectangle_at<uint16_t>(file, bytes, width, rows, cols);
    values.resize(halves.size());
    std::transform(halves.data(), halves.data() + halves.size(), values.data(),
                   type == "F16" ? from_fp16 : from_bf16);
  }
  if (std::all_of(values.data(), values.data() + values.size(),
                  [](float value) { return std::isfinite(value); }))
    return values;
  throw InputError("{}: {} holds a value that is not finite", file.string(), name);
}

}  // namespace heddle
