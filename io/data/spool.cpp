#include "io/data/spool.hpp"

#include <fstream>

#include "parallel/core/messages.hpp"

namespace heddle {

Spool::Spool(fs::path file, const PairSource& pairs) : file_(std::move(file)) {
  constexpr size_t block_bytes = 1 << 20;
  File output(file_, File::Mode::create);
  std::string block;
  for (InputPair pair; pairs(pair);) {
    block += fmt::format("{} {} {} {} ", pair.line, pair.file, static_cast<int>(pair.drop), pair.count);
    for (const std::string* text : {&pair.detail, &pair.text.source, &pair.text.target})
      block.append(std::to_string(text->size())).append(1, ' ').append(*text);
    if (block.size() < block_bytes) continue;
    output.write(block);
    block.clear();
  }
  output.write(block);
  output.close();
}

PairSource Spool::replay() const {
  return [file = file_, input = std::make_shared<std::ifstream>(file_, std::ios::binary)](InputPair& pair) {
    int drop = 0;
    *input >> pair.line >> pair.file >> drop >> pair.count;
    pair.drop = static_cast<Drop>(drop);
    for (std::string* text : {&pair.detail, &pair.text.source, &pair.text.target}) {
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

}  // namespace heddle
