// A callback parameter that costs no allocation, for code that runs once per row.
#pragma once

namespace ivm::pg {

// A reference to a callable, which must outlive it. Unlike std::function it never allocates.
template <class Signature>
class Callback;
template <class Result, class... Args>
class Callback<Result(Args...)> {
 public:
  template <class F>
  Callback(const F& function)  // NOLINT(google-explicit-constructor)
      : function_(&function),
        invoke_([](const void* own, Args... args) -> Result { return (*static_cast<const F*>(own))(args...); }) {}
  Result operator()(Args... args) const { return invoke_(function_, args...); }

 private:
  const void* function_;
  Result (*invoke_)(const void*, Args...);
};

}  // namespace ivm::pg
