// Calls the support functions of a user's aggregate as the server's executor does, for one group at a time.
//
// A state leaves it only as an image: the number of rows that the transition function has accepted, and then the value,
// or what the aggregate's serialization function makes of it. So a function may modify the state that it is given.
#pragma once

#include "algebra/shortcut.hpp"
#include "rows/rows.hpp"

namespace ivm::aggregates {

// It must not outlive the transaction, because functions cache what is valid only for one.
class Folder {
 public:
  explicit Folder(const algebra::Fold& fold);

  // These two replace the current state, by the initial one or by an image.
  void start();
  void load(std::string_view image);
  std::string save();

  // `args` are the arguments of the call.
  void add(rows::Row args, int64 copies);
  // Whether the transition function ignores the row.
  bool skips(rows::Row args) const;
  // Takes out the rows that have a negative weight. Returns false, and leaves no valid state, if it cannot.
  bool remove(const rows::Rows& changed);
  // Adds the rows that another state stands for. Returns false if the result could differ from adding them one by one.
  bool combine(std::string_view image);
  // Like add(), in a time that is logarithmic in `copies`. Returns false as combine() does.
  bool add_by_doubling(rows::Row args, int64 copies);
  // The aggregate's value, in the current memory context. It leaves no valid state.
  rows::Value finish();

 private:
  struct State {
    rows::Value value;
    int64 rows = 0;
  };

  void prepare_functions();
  FunctionCallInfo prepare(Oid function, ::Expr* expression, int arguments);
  rows::Value invoke(FunctionCallInfo function);
  void keep(rows::Value value);
  State read(std::string_view image);
  void reunite();
  rows::Value step(FunctionCallInfo function, rows::Row args);
  bool remove_one(rows::Row args);
  bool merge(State other);
  bool starts_from_identity();

  pg::Arena memory_;
  const bool moving_;
  const algebra::Fold::Removal removal_;
  Aggref* call_ = nullptr;
  FormData_pg_aggregate row_{};
  size_t width_ = 0;
  Oid type_ = InvalidOid;  // of the state
  int16 length_ = 0;
  bool by_value_ = false;
  std::optional<rows::Codec> codec_;  // of the state, or of its serialized form
  rows::Value initial_;
  std::optional<bool> from_identity_;

  // What the functions see of the executor. The state is in the first context, and calls run in the second.
  AggState* node_ = nullptr;
  ExprContext *lasting_ = nullptr, *scratch_ = nullptr;
  FunctionCallInfo add_ = nullptr, remove_ = nullptr, combine_ = nullptr, finish_ = nullptr;
  FunctionCallInfo serialize_ = nullptr, deserialize_ = nullptr;
  State state_;
  // The server never gives the transition function an internal state that the combine function has made. Such a state
  // is therefore set aside while rows are added to a new one, and the two are combined when the result is needed.
  bool combined_ = false;
  std::string set_aside_;
};

}  // namespace ivm::aggregates
