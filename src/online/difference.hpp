// Hands the difference between a view's rows and its twin's to whatever follows the view.
//
// Both change while they are compared. So each is read once, and from then on its changes are read from the log. The
// deferred views and the subscribers get each part at once, as log entries of this transaction, which nobody sees
// unless it switches. For the immediate views it is captured, and they apply it as the transaction commits, unless they
// have twins of their own.
#pragma once

#include "online/twin.hpp"
#include "rows/grouper.hpp"

namespace ivm::online {

// Makes the view's writers log its changes, once this transaction has committed and those before it have ended. Returns
// false, and does nothing, if that is not needed because the view has no followers or is not incremental.
bool start_following(Oid view, const Twins& twins);

// It lasts for one transaction.
class Difference {
 public:
  Difference(const Twin& twin, const Twins& twins);

  // Whether it serves the followers that the view has now.
  bool is_complete() const;
  // Adds what has happened to both since the last call.
  void advance();
  // How many inserted and deleted rows it has for the immediate views.
  int64 captured_rows() const { return captured_rows_; }

 private:
  // One kind of follower, and the columns that those of this kind read.
  struct Outlet {
    bool only, logged;
    auto operator<=>(const Outlet&) const = default;  // NOLINT(modernize-use-nullptr)
  };
  using Outlets = std::map<Outlet, std::set<int>>;
  friend bool start_following(Oid view, const Twins& twins);

  static Outlets outlets_of(Oid view, int width, const Twins& twins);
  // `read` passes the rows or the changes of the view to its first argument, and those of the twin to its second.
  void add(pg::Callback<void(rows::Consumer, rows::Consumer)> read);

  const Twin& twin_;
  const Twins& twins_;
  rows::Layout old_, new_;  // all columns of the view, and of the twin
  Outlets outlets_;
  bool followed_ = true;  // the log has the view's changes after the cursor
  log::Cursor cursor_;
  int64 captured_rows_ = 0;
  std::map<Outlet, rows::LayoutPtr> layouts_;
};

}  // namespace ivm::online
