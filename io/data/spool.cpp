#include "io/data/spool.hpp"

#include <fstream>

#include "parallel/core/messages.hpp"

namespace heddle {

Spool::Spool(fs::path file, const PairSource& pairs) : file_(std::move(file)) {
  constexpr size_t block_bytes = 1 << 20;
  File output(file_, File::Mode::create);
  std::string block;
  for (TextPair pair; pairs(pair);) {
    block += pair.source + '\n' + pair.target + '\n';
    if (block.size() < block_bytes) continue;
    output.write(block);
    block.clear();
  }
  output.write(block);
  output.sync();  // where NFS reports a full disk
}

PairSource Spool::replay() const {
  return [file = file_, input = std::make_shared<std::ifstream>(file_, std::ios::binary)](TextPair& pair) {
    if (std::getline(*input, pair.source) && std::getline(*input, pair.target)) return true;
    if (!input->eof()) throw Error("cannot read {}", file.string());
    return false;
  };
}

}  // namespace heddle
