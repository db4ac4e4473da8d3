#pragma once

#include <exception>
#include <memory>
#include <mutex>

#include "backends/cuda/driver/callers_context.h"
#include "cutaway/engine.h"
#include "engine/engine.h"
#include "onnx/import.h"

// What lies behind the public classes. In cutaway::v1 a bare name is the public one, and `cutaway::Name` the inner one.
namespace cutaway::v1 {

struct Network::State {
  explicit State(Model parsed) : model(std::move(parsed)) {}
  const Imported& imported();  // For the types. Made on first use.

  const Model model;
  std::once_flag once;
  Imported kept;
};

struct Context::State {
  explicit State(const cutaway::Engine& shared);

  const cutaway::Engine engine;
  const int gpu;
  cutaway::Context context;
  std::recursive_mutex mutex;  // A context that two threads use by mistake is slow, not wrong.
};

struct Engine::State {
  // Outputs are recycled in the order of the caller's stream, so a context serves one stream only.
  struct Idle {
    std::optional<void*> stream;  // Empty for runs on the host's memory.
    Context context;
  };

  explicit State(cutaway::Engine built);

  const cutaway::Engine engine;
  const std::vector<TensorInfo> inputs;
  const std::vector<TensorInfo> outputs;
  std::mutex mutex;
  std::vector<Idle> idle;
};

// The caller may release it anywhere, and releasing makes a GPU's context current.
template <class T>
std::shared_ptr<T> for_caller(std::shared_ptr<T> inner) {
  T* const pointer = inner.get();
  return {pointer, [inner = std::move(inner)](T*) mutable {
            const cuda::CallersContext kept;
            inner.reset();
          }};
}

struct Access {
  template <class Public, class Inner>
  static Public wrap(Inner&& inner) {
    Public wrapper;
    wrapper.state_ = for_caller(std::make_shared<typename Public::State>(std::forward<Inner>(inner)));
    return wrapper;
  }

  template <class Public>
  static auto& state(const Public& wrapper) {
    return *wrapper.state_;
  }

  static std::vector<std::string> marks(const Network& network) {
    return {network.marks_.begin(), network.marks_.end()};
  }
};

bool is_on_gpu(const std::vector<TensorView>& inputs, const RunOptions& options);

constexpr DType to_inner(DataType type) { return static_cast<DType>(type); }
constexpr DataType to_public(DType dtype) { return static_cast<DataType>(dtype); }
static_assert(to_inner(DataType::float64) == DType::f64 && to_inner(DataType::int64) == DType::i64);

TensorInfo to_public(const cutaway::TensorInfo& tensor);
Diagnostic to_public(const cutaway::Diagnostic& diagnostic);
std::function<void(const Progress&)> to_inner(const ProgressCallback& callback);

template <class Inner>
auto to_public(const std::vector<Inner>& items) {
  std::vector<decltype(to_public(items.front()))> converted;
  for (const Inner& item : items) converted.push_back(to_public(item));
  return converted;
}

[[noreturn]] void rethrow_in_public();

// What the caller's own code threw, on its way through ours. No handler of ours takes it for a fault.
struct CallersException {
  std::exception_ptr thrown;
};

// Every call of a function that the caller gave goes through this.
template <class Function, class... Arguments>
void call_back(const Function& function, const Arguments&... arguments) {
  try {
    function(arguments...);
  } catch (const std::exception&) {
    throw CallersException{std::current_exception()};
  }
}

// Every public function runs its body through this.
template <class Body>
auto guarded(const Body& body) {
  const cuda::CallersContext kept;
  try {
    return body();
  } catch (const CallersException& callers) {
    std::rethrow_exception(callers.thrown);
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    rethrow_in_public();
  }
}

}  // namespace cutaway::v1
