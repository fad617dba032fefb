#include "model/backend/pci.hpp"

#include <fstream>

namespace heddle {

bool has_nvidia_gpu(const std::filesystem::path& devices) {
  std::error_code absent;
  for (const std::filesystem::path& device : std::filesystem::directory_iterator(devices, absent)) {
    std::string vendor;
    std::string kind;
    std::ifstream(device / "vendor") >> vendor;
    if (vendor == "0x10de" && std::ifstream(device / "class") >> kind && kind.starts_with("0x03"))
      return true;
  }
  return false;
}

}  // namespace heddle
