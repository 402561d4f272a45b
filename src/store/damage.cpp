#include "store/damage.hpp"

#include <utility>

namespace ivm::store {
namespace {

bool damaged = false;

}  // namespace

void note_damage() { damaged = true; }

bool is_damaged() { return damaged; }

bool take_damage() { return std::exchange(damaged, false); }

}  // namespace ivm::store
