// cutaway._core: the public C++ API, with plain data as tuples. The classes that users see are in Python.
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "cutaway/command.h"
#include "cutaway/operators.h"

namespace cutaway::v1 {
namespace {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// Names come from the user's files, and need not be UTF-8.
nb::object to_python(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

nb::object to_python(const TensorInfo& tensor);
nb::object to_python(const NetworkLayer& layer);
nb::object to_python(const EngineLayer& layer);
nb::object to_python(const Diagnostic::Label& label);
nb::object to_python(const Diagnostic& diagnostic);

template <class T>
nb::object to_python(const std::vector<T>& items) {
  nb::list list;
  for (const T& item : items) list.append(to_python(item));
  return nb::tuple(list);
}

template <class... Fields>
nb::object record(const Fields&... fields) {
  return nb::make_tuple(to_python(fields)...);
}

nb::object to_python(const TensorInfo& tensor) {
  return nb::make_tuple(to_python(tensor.name), name_of(tensor.type), nb::tuple(nb::cast(tensor.shape)),
                        to_python(tensor.size_names));
}

nb::object to_python(const NetworkLayer& layer) { return record(layer.name, layer.type, layer.inputs, layer.outputs); }

nb::object to_python(const EngineLayer& layer) {
  return record(layer.name, layer.type, layer.tactic, layer.onnx_nodes, layer.inputs, layer.outputs);
}

nb::object to_python(const Diagnostic::Label& label) { return record(label.tensor, label.type, label.message); }

nb::object to_python(const Diagnostic& found) {
  const std::string_view severity = std::array{"error", "warning", "note"}.at(static_cast<size_t>(found.severity));
  return record(severity, found.code, found.message, found.node, found.labels, found.notes, found.origins, found.help,
                found.text);
}

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

// Binds a method that returns plain data.
template <class Class, class Result>
auto records(Result (Class::*method)() const) {
  return [method](const Class& self) { return to_python(without_gil([&] { return (self.*method)(); })); };
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object make = nb::module_::import_("cutaway._errors").attr("error_from");
    const nb::object exception = make(static_cast<int>(error.fault()), to_python(error.diagnostics()));
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  }
}

// It is looked up for each line, so that C++ holds no Python object when the interpreter ends.
void log_in_python(std::string_view line) {
  const nb::gil_scoped_acquire held;
  nb::module_::import_("cutaway._work").attr("logger").attr("debug")("%s", to_python(line));
}

std::string path_of(const nb::bytes& path) {
  const std::string text(path.c_str(), path.size());
  if (text.find('\0') != std::string::npos) throw nb::value_error("a path or an option cannot hold a null byte");
  return text;
}

void bind_network(nb::module_& module) {
  nb::class_<Network>(module, "Network")
      .def_static("load",
                  [](const nb::bytes& path) { return without_gil([&] { return Network::load(path_of(path)); }); })
      .def_static("from_bytes",
                  [](const nb::bytes& onnx) {
                    return without_gil([&] { return Network::from_bytes({onnx.c_str(), onnx.size()}); });
                  })
      .def("layers", records(&Network::layers))
      .def("inputs", records(&Network::inputs))
      .def("outputs", records(&Network::outputs))
      .def("tensors", records(&Network::tensors))
      .def("external_files", records(&Network::external_files))
      .def("save",
           [](const Network& network, const nb::bytes& path) { without_gil([&] { network.save(path_of(path)); }); })
      .def("rename_tensor", &Network::rename_tensor)
      .def("mark_debug", &Network::mark_debug)
      .def("unmark_debug", &Network::unmark_debug)
      .def("is_debug_tensor", &Network::is_debug_tensor);
}

// std::function's caster takes the GIL to call the Python object, and to copy or drop it.
using PythonListener = std::function<void(nb::object)>;

void set_listener(Context& context, const PythonListener& listener) {
  const auto forward = [listener](const DebugTensor& tensor) {
    Tensor copy = tensor.to_host();
    const nb::gil_scoped_acquire held;
    listener(nb::make_tuple(to_python(tensor.value.name), to_numpy(std::move(copy)), name_of(tensor.value.type),
                            reinterpret_cast<uintptr_t>(tensor.value.data),
                            tensor.value.gpu == kHost ? "host" : "device", reinterpret_cast<uintptr_t>(tensor.stream),
                            to_python(tensor.node), tensor.is_exposed));
  };
  context.set_debug_listener(listener ? DebugListener(forward) : nullptr);
}

void bind_context(nb::module_& module) {
  nb::class_<Context>(module, "Context")
      .def("run", run_on_arrays<Context>)
      .def("wait", &Context::wait, WithoutGil())
      .def("set_debug_listener", set_listener, nb::arg().none(), WithoutGil())
      .def("watch", &Context::watch, WithoutGil())
      .def("set_tensor_debug_state", &Context::set_tensor_debug_state, WithoutGil())
      .def("set_all_tensors_debug_state", &Context::set_all_tensors_debug_state, WithoutGil())
      .def("set_unfused_tensors_debug_state", &Context::set_unfused_tensors_debug_state, WithoutGil())
      .def("debug_state", &Context::debug_state, WithoutGil());
}

void bind_engine(nb::module_& module) {
  nb::class_<Engine>(module, "Engine")
      .def("inputs", records(&Engine::inputs))
      .def("outputs", records(&Engine::outputs))
      .def("layers", records(&Engine::layers))
      .def("diagnostics", records(&Engine::diagnostics))
      .def("debug_tensors", &Engine::debug_tensors)
      .def("context_bytes", &Engine::context_bytes, WithoutGil())
      .def("device", &Engine::device)
      .def("precision", [](const Engine& engine) { return static_cast<int>(engine.precision()); })
      .def("create_context", &Engine::create_context, WithoutGil())
      .def("run", run_on_arrays<Engine>)
      .def("save",
           [](const Engine& engine, const nb::bytes& path) { without_gil([&] { engine.save(path_of(path)); }); });

  module.def("build", [](const Network& network, const std::string& device, int precision, const Shapes& shapes,
                         int threads, double tuning_seconds, bool use_cache, const std::vector<std::string>& fp32_nodes,
                         const Shapes& min_shapes, const Shapes& max_shapes, const ProgressCallback& progress) {
    return without_gil([&] {
      return build(network, {device, static_cast<Precision>(precision), shapes, min_shapes, max_shapes, threads,
                             tuning_seconds, use_cache, fp32_nodes, progress});
    });
  });
  module.def("load", [](const nb::bytes& path, const std::string& device, const Shapes& shapes, int threads,
                        const ProgressCallback& progress) {
    return without_gil([&] { return load(path_of(path), {device, shapes, threads, progress}); });
  });
}

}  // namespace

NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);  // Objects that are alive at exit are the user's business.
  nb::register_exception_translator(raise_in_python);
  bind_network(module);
  bind_context(module);
  bind_engine(module);
  module.def("run_command", [](const std::vector<nb::bytes>& encoded, const ProgressCallback& progress) {
    std::vector<std::string> words;
    for (const nb::bytes& word : encoded) words.push_back(path_of(word));
    const CommandResult result = without_gil([&] { return run_command(words, progress); });
    return record(result.json, result.text, result.diagnostics);
  });
  module.def("load_plugin", [](const nb::bytes& path) { load_plugin(path_of(path)); });
  module.def("add_operator", [](const char* domain, const char* name, uintptr_t infer, uintptr_t run) {
    const CutawayOperator one{domain, name, reinterpret_cast<CutawayFunction>(infer),
                              reinterpret_cast<CutawayFunction>(run)};
    add_plugin({CUTAWAY_PLUGIN_VERSION, 1, &one});
  });
  module.def("set_logging", [](bool on) { set_logger(on ? log_in_python : nullptr); });
  module.def("version", version);
}

}  // namespace cutaway::v1
