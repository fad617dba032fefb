#include "io/data/spool.hpp"

#include <fstream>

#include "io/data/permutation.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

PairSource read_spool(const fs::path& file) {
  return [file, input = std::make_shared<std::ifstream>(file, std::ios::binary)](InputPair& pair) {
    int drop = 0;
    *input >> pair.line >> pair.file >> drop >> pair.count;
    pair.drop = static_cast<Drop>(drop);
    for (std::string* text : {&pair.detail, &pair.text.source, &pair.text.target, &pair.label}) {
      std::streamsize size = 0;
      (*input >> size).ignore();
      text->resize(size);
      input->read(text->data(), size);
    }
    if (*input) return true;
    if (!input->eof()) throw Error("cannot read {}", file.string());
    return false;
  };
}

/// Of the pairs that are kept, only those whose numbers, from 0, are `wanted`.
PairSource only(PairSource pairs, std::function<bool(int64_t)> wanted) {
  return [pairs = std::move(pairs), wanted = std::move(wanted), seen = int64_t{0}](InputPair& pair) mutable {
    while (pairs(pair)) {
      if (!pair.kept() || wanted(seen++)) return true;
    }
    return false;
  };
}

}  // namespace

Spool::Spool(fs::path file, const PairSource& pairs, int64_t hold_out) : file_(std::move(file)) {
  constexpr size_t block_bytes = 1 << 20;
  File output(file_, File::Mode::create);
  std::string block;
  for (InputPair pair; pairs(pair);) {
    if (pair.kept()) ++count_;
    block += fmt::format("{} {} {} {} ", pair.line, pair.file, static_cast<int>(pair.drop), pair.count);
    for (const std::string* text : {&pair.detail, &pair.text.source, &pair.text.target, &pair.label})
      block.append(std::to_string(text->size())).append(1, ' ').append(*text);
    if (block.size() < block_bytes) continue;
    output.write(block);
    block.clear();
  }
  output.write(block);
  output.close();
  held_out_ = std::min(hold_out, divide_up(count_ - 1, 10));
}

PairSource Spool::replay(bool held_out) const {
  return only(read_spool(file_), [held_out, count = count_, wanted = held_out_](int64_t i) {
    return ((i + 1) * wanted % count < wanted) == held_out;
  });
}

PairSource Spool::sample(int64_t size) const {
  const Permutation order(count_ - held_out_, Random(0).at("sample"));
  return only(replay(false), [order, size](int64_t i) { return order[i] < size; });
}

}  // namespace heddle
