// Keeps the two kinds of error apart: no longjmp skips a destructor, and no exception crosses a server frame.
#pragma once

#include "pg/server.hpp"

namespace ivm::pg {

// A server error on its way through C++ frames. Nothing may swallow it without a subtransaction.
struct Error {
  ErrorData* data;
};

namespace detail {
void guarded(void (*function)(void*), void* argument);
ErrorData* current_error() noexcept;

// Holds the view that naming_view() was given. An exception that crosses a server frame, such as a tree walker, becomes
// a server error there, before naming_view() can catch it, so current_error() must be able to find the view too.
class NamedView {
 public:
  explicit NamedView(Oid view);
  NamedView(const NamedView&) = delete;
  ~NamedView();
  // Adds the view's name to the exception that is being handled, and throws it again.
  [[noreturn]] void rethrow() const;

 private:
  Oid view_, outer_;
};
}  // namespace detail

// Calls into the server, and turns its error into an exception. A lambda given here must own no destructor.
template <class F, class... Args>
auto call(F&& function, Args... args) {
  using Result = decltype(function(args...));
  if constexpr (std::is_void_v<Result>) {
    auto body = [&] { function(args...); };
    detail::guarded([](void* closure) { (*static_cast<decltype(body)*>(closure))(); }, &body);
  } else {
    Result result{};
    call([&] { result = function(args...); });
    return result;
  }
}

// Wraps everything that the server calls, and turns an exception into a server error.
template <class F>
auto entry(F&& function) -> decltype(function()) {
  ErrorData* error = nullptr;
  try {
    return function();
  } catch (...) {
    error = detail::current_error();
  }
  ReThrowError(error);
}

// Runs `function`, and puts the view's name into any refusal (algebra::Unsupported) that it throws. If calls nest, the
// innermost one names the view, so wrap only work on the view's own definition.
template <class F>
auto naming_view(Oid view, F&& function) -> decltype(function()) {
  const detail::NamedView named(view);
  try {
    return function();
  } catch (const std::exception&) {
    named.rethrow();
  }
}

// raise() throws a server error as an Error. notify() sends a message of a lower level, such as NOTICE or WARNING.
[[noreturn]] void raise(int sqlstate, const std::string& message, const std::string& hint = {});
void notify(int level, const std::string& message, const std::string& hint = {});
// Makes the position of a mistake refer to `sql`, and not to the statement that had this text as an argument.
void locate_in(const std::string& sql, ErrorData& error);

inline void check_interrupts() {
  if (unlikely(INTERRUPTS_PENDING_CONDITION())) call(ProcessInterrupts);
}

// Tells whether an exception is unwinding the stack. A class whose destructor releases a server resource has one as a
// member, and skips the release if it is true, because the transaction's abort will release the resource.
class Unwinding {
 public:
  explicit operator bool() const { return std::uncaught_exceptions() > at_start_; }

 private:
  int at_start_ = std::uncaught_exceptions();
};

// Runs a function at the end of a scope, unless an error ends it.
template <class F>
class OnSuccess {
 public:
  explicit OnSuccess(F function) : function_(std::move(function)) {}
  OnSuccess(const OnSuccess&) = delete;
  ~OnSuccess() noexcept(false) {
    if (!unwinding_) call(function_);
  }

 private:
  F function_;
  Unwinding unwinding_;
};

// Sets a variable until the end of the scope, and then restores its old value.
template <class T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value)
      : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  ~Override() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

}  // namespace ivm::pg

// Defines a function for SQL. Its body may use C++ freely.
#define IVM_FUNCTION(name)                                      \
  static Datum name##_body(FunctionCallInfo fcinfo);            \
  extern "C" {                                                  \
  PG_FUNCTION_INFO_V1(name);                                    \
  Datum name(PG_FUNCTION_ARGS) {                                \
    return ivm::pg::entry([&] { return name##_body(fcinfo); }); \
  }                                                             \
  }                                                             \
  static Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
