#include "catalog/fingerprint.hpp"

#include "plan/layout.hpp"

namespace ivm::catalog {

std::string fingerprint_of(const View& view) {
  std::string layout = plan::describe_layout(view.plan);
  for (const std::string& correction : view.uses.corrections) layout += "\n!" + correction;
  return std::to_string(
      hash_bytes_extended(reinterpret_cast<const unsigned char*>(layout.data()), static_cast<int>(layout.size()), 0));
}

}  // namespace ivm::catalog
