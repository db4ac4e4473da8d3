#include <algorithm>
#include <cstring>

#include "api/access.h"
#include "base/codes.h"
#include "engine/inputs.h"

namespace cutaway::v1 {
namespace {

int gpu_of(const cutaway::Engine& engine) {
  const std::string name = engine.device_name();
  return name.starts_with("cuda:") ? std::stoi(name.substr(name.find(':') + 1)) : kHost;
}

// The caller's memory, which the run does not outlast on the host, and which the caller's stream guards on a GPU.
Memory borrowed(const void* data) { return {Memory(), static_cast<std::byte*>(const_cast<void*>(data))}; }

bool is_dense(const TensorView& view) {
  int64_t expected = 1;
  for (size_t axis = view.strides.size(); axis-- > 0; expected *= view.shape[axis]) {
    if (view.shape[axis] != 1 && view.strides[axis] != expected) return product(view.shape) == 0;
  }
  return true;
}

// The bytes from a view's lowest element to its highest.
struct Extent {
  explicit Extent(const TensorView& view)
      : item(static_cast<int64_t>(element_size(view.type))), count(product(view.shape)) {
    if (!view.strides.empty() && count > 0) {
      count = 1;
      for (size_t axis = 0; axis < view.shape.size(); ++axis) {
        const int64_t reach = (view.shape[axis] - 1) * view.strides[axis];
        origin -= std::min<int64_t>(reach, 0);
        count += std::abs(reach);
      }
    }
    begin = static_cast<const std::byte*>(view.data) - origin * item;
  }

  bool overlaps(const Extent& other) const { return std::max(begin, other.begin) < std::min(end(), other.end()); }
  const std::byte* end() const { return begin + count * item; }

  int64_t item;
  int64_t count;
  int64_t origin = 0;  // The position of the element whose indices are all 0.
  const std::byte* begin = nullptr;
};

// One call of Context::run().
class Call {
 public:
  Call(const cutaway::Engine& engine, int gpu, cutaway::Context& context)
      : engine_(engine), gpu_(gpu), context_(context) {}

  void set_inputs(const std::vector<TensorView>& views) {
    const std::vector<cutaway::TensorInfo>& declared = engine_.inputs();
    Arrays arrays(declared.size());
    std::vector<bool> is_given(declared.size());
    for (size_t index = 0; index < views.size(); ++index) {
      const size_t at = views[index].name.empty() ? index : input_position(declared, views[index].name, index);
      if (at >= declared.size()) {
        throw cutaway::Error(codes::input_name, "the model takes {} inputs, but got {}", declared.size(), views.size());
      }
      if (is_given[at]) throw cutaway::Error(codes::input_name, "input `{}` is given twice", declared[at].name);
      is_given[at] = true;
      arrays[at] = to_array(views[index], declared[at].name);
    }
    for (size_t at = 0; at < declared.size(); ++at) {
      if (is_given[at]) continue;
      throw cutaway::Error(codes::input_name, "input `{}` is missing", declared[at].name)
          .help("give it as {}", declared[at].type);
    }
    context_.share_inputs(arrays);
  }

  void set_buffers(const std::vector<Tensor>& buffers, const std::vector<TensorView>& inputs) {
    Arrays arrays(buffers.empty() ? 0 : context_.output_info().size());
    buffers_.resize(arrays.size());
    for (const Tensor& buffer : buffers) {
      check_view(buffer, buffer.name);
      const auto overlaps = [&](const TensorView& other) { return Extent(buffer).overlaps(Extent(other)); };
      if (std::ranges::any_of(inputs, overlaps) || std::ranges::count_if(buffers, overlaps) > 1) {
        throw cutaway::Error(codes::usage, "the buffer for output `{}` overlaps another tensor", buffer.name)
            .help("give each output memory of its own");
      }
      const size_t at = output_position(buffer.name);
      buffers_[at] = &buffer;
      if (buffer.gpu == gpu_) arrays[at] = Array(to_inner(buffer.type), buffer.shape, borrowed(buffer.data));
    }
    context_.set_output_buffers(std::move(arrays));
  }

  // New outputs go to `place`.
  std::vector<Tensor> take_outputs(int place) {
    const Arrays arrays = context_.take_outputs();
    std::vector<Tensor> outputs;
    outputs.reserve(arrays.size());
    for (const Array& array : arrays) {
      const size_t at = outputs.size();
      Tensor output{context_.output_info()[at].name,
                    to_public(array.dtype()),
                    array.shape(),
                    array.memory().get(),
                    gpu_,
                    place == kHost ? array.memory() : for_caller(array.memory())};
      if (at < buffers_.size() && buffers_[at] != nullptr) {
        check_fits(*buffers_[at], output);
        output = *buffers_[at];
      } else if (place != gpu_) {
        output.owner = allocate_host(array.bytes());
        output.data = output.owner.get();
        output.gpu = kHost;
      }
      if (output.gpu != gpu_ && array.bytes() > 0) {
        context_.stream().download(output.data, array.memory().get(), array.bytes());
      }
      outputs.push_back(std::move(output));
    }
    return outputs;
  }

 private:
  void check_view(const TensorView& view, const std::string& name) const {
    if (view.gpu != kHost && view.gpu != gpu_) {
      throw cutaway::Error(codes::usage, "`{}` is on cuda:{}, but the engine runs on {}", name, view.gpu,
                           engine_.device_name())
          .help("move the tensor, or build or load the engine with the device cuda:{}", view.gpu);
    }
    const bool strides_fit = view.strides.empty() || view.strides.size() == view.shape.size();
    if (!strides_fit || std::ranges::any_of(view.shape, [](int64_t size) { return size < 0; })) {
      throw cutaway::Error(codes::input_shape, "`{}` cannot have the shape {} and the strides {}", name, view.shape,
                           view.strides)
          .help("give each axis its real size, and either no strides or one for each");
    }
    if (view.data == nullptr && product(view.shape) > 0) throw cutaway::Error(codes::usage, "`{}` has no data", name);
  }

  static void check_fits(const Tensor& buffer, const Tensor& output) {
    if (buffer.type == output.type && buffer.shape == output.shape) return;
    throw cutaway::Error(buffer.type == output.type ? codes::input_shape : codes::input_type,
                         "the buffer for output `{}` is {}{}, but the output is {}{}", output.name,
                         to_inner(buffer.type), buffer.shape, to_inner(output.type), output.shape);
  }

  Array to_array(const TensorView& view, const std::string& name) {
    check_view(view, name);
    const DType dtype = to_inner(view.type);
    if (product(view.shape) == 0) return Array(cutaway::Tensor(dtype, view.shape));
    if (is_dense(view)) {
      if (view.gpu != kHost) return {dtype, view.shape, borrowed(view.data)};
      return Array(cutaway::Tensor(dtype, view.shape, borrowed(view.data)));
    }
    // The host gathers the elements, wherever they lie.
    const Extent extent(view);
    cutaway::Tensor whole(dtype, {extent.count}, borrowed(extent.begin));
    if (view.gpu != kHost) {
      whole = cutaway::Tensor(dtype, {extent.count});
      context_.stream().download(whole.data(), extent.begin, whole.bytes());
    }
    return Array(whole.aligned().strided(extent.origin, view.shape, view.strides));
  }

  size_t output_position(const std::string& name) const {
    std::vector<std::string> names;
    for (const cutaway::TensorInfo& output : context_.output_info()) {
      if (output.name == name) return names.size();
      names.push_back("`" + output.name + "`");
    }
    throw cutaway::Error(codes::input_name, "the model has no output `{}`", name)
        .help("its outputs are {}", joined(names, ", "));
  }

  const cutaway::Engine& engine_;
  int gpu_;
  cutaway::Context& context_;
  std::vector<const Tensor*> buffers_;  // Empty, or one for each output.
};

}  // namespace

bool is_on_gpu(const std::vector<TensorView>& inputs, const RunOptions& options) {
  const auto on_gpu = [](const auto& tensor) { return tensor.gpu != kHost; };
  return std::ranges::any_of(inputs, on_gpu) || std::ranges::any_of(options.outputs, on_gpu);
}

Context::State::State(const cutaway::Engine& shared)
    : engine(shared), gpu(gpu_of(shared)), context(shared.create_context()) {}

std::vector<Tensor> Context::run(const std::vector<TensorView>& inputs, const RunOptions& options) {
  return guarded([&] {
    const std::scoped_lock lock(state_->mutex);
    cutaway::Context& context = state_->context;
    const bool on_gpu = is_on_gpu(inputs, options);
    if (on_gpu) {
      if (*context.stream().fault_word() != 0) context.wait();  // Reports what an earlier run met.
      context.stream().follow(options.stream);
    }
    Call call(state_->engine, state_->gpu, context);
    call.set_inputs(inputs);
    call.set_buffers(options.outputs, inputs);
    context.enqueue();
    std::vector<Tensor> outputs = call.take_outputs(on_gpu ? state_->gpu : kHost);
    on_gpu && !options.wait ? context.stream().precede(options.stream) : context.wait();
    return outputs;
  });
}

void Context::wait() {
  const std::scoped_lock lock(state_->mutex);
  guarded([&] { state_->context.wait(); });
}

}  // namespace cutaway::v1
