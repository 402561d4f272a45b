// Hands the rows of a running query to C++.
#pragma once

#include "pg/callback.hpp"
#include "pg/memory.hpp"

namespace ivm::pg {

// Calls `consume` for each row, with all the columns of the slot extracted. The slot and the current memory context
// last only for that call.
class Receiver : public DestReceiver {
 public:
  explicit Receiver(Callback<void(TupleTableSlot*)> consume) : DestReceiver(*None_Receiver), consume_(consume) {
    receiveSlot = [](TupleTableSlot* slot, DestReceiver* self) {
      slot_getallattrs(slot);
      entry([&] {
        auto& own = *static_cast<Receiver*>(self);
        const Use per_row(own.scratch_);
        own.consume_(slot);
        own.scratch_.reset();
      });
      return true;
    };
  }

 private:
  Callback<void(TupleTableSlot*)> consume_;
  Arena scratch_;
};

}  // namespace ivm::pg
