// The extension module limber._native: compiling, loading, modules and their signatures.
// python/limber/_native.pyi describes it.
#include "limber/module.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <filesystem>
#include <utility>

#include "limber/compiler.h"
#include "limber/interrupt.h"
#include "python/native/callbacks.h"
#include "python/native/engine.h"
#include "python/native/function.h"
#include "python/native/gil.h"
#include "python/native/protocol.h"
#include "python/native/tensor.h"
#include "python/native/values.h"

namespace limber::python {
namespace {

using Path = std::filesystem::path;
using Ranges = std::map<std::string, std::tuple<int64_t, std::optional<int64_t>, bool>>;

// Runs `work` without the GIL. An exception from a signal handler, as on Ctrl-C, ends it.
template <typename Work>
auto RunInterruptibly(Work work) {
  auto result = RunWithoutGil([&] {
    const InterruptScope scope(RunSignalHandlers);
    return work();
  });
  // The work may have got by without the part that was interrupted.
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return result;
}

template <typename Make>
BoundModule MakeModule(Make make) {
  return {ValueOrRaise(RunInterruptibly(make))};
}

std::string_view View(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void MakeOptions(CompileOptions* self, std::string target, std::optional<nb::dict> params,
                 const Ranges& dims, std::vector<std::string> disable, std::string quantize,
                 std::string_view cache_dtype) {
  const std::optional<DType> cached = ParseDType(cache_dtype);
  if (!cached) Raise(absl::InvalidArgumentError("cache_dtype is not a dtype"));
  CompileOptions options = {.target = std::move(target),
                            .disabled_passes = std::move(disable),
                            .quantize = std::move(quantize),
                            .cache_dtype = *cached};
  for (const auto& [name, range] : dims) {
    options.dimensions[name] = std::make_from_tuple<DimensionRange>(range);
  }
  if (params) options.weights.emplace();
  for (const auto& [key, array] : params.value_or(nb::dict())) {
    const std::string name = nb::str(key).c_str();
    const std::optional<Value> tensor = ImportArray(array);
    if (!tensor) nb::raise_type_error("the weight %s is not an array", name.c_str());
    // A copy, since a module must not change when the caller's array does.
    options.weights->push_back(
        {name, ValueOrRaise(ValueOrRaise(MoveTo(kHost, tensor->Borrowed())).Owned())});
  }
  new (self) CompileOptions(std::move(options));
}

// The weights are borrowed from `arrays`, which holds them until the module is made.
BoundModule CompileGraph(const ModuleCache& cache, std::string text, const nb::dict& weights,
                         const CompileOptions& options) {
  std::vector<Value> arrays;
  TorchGraph graph = {std::move(text)};
  for (const auto& [name, array] : weights) {
    std::optional<Value> tensor = ImportArray(array);
    if (!tensor) nb::raise_type_error("the weight %s is not an array", nb::str(name).c_str());
    graph.weights.push_back({nb::str(name).c_str(), arrays.emplace_back(*tensor).Borrowed()});
  }
  return MakeModule([&] { return cache.CompileTorch(graph, options); });
}

void BindCompiler(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def("__init__", MakeOptions, "target"_a, "params"_a.none(), "dims"_a, "disable"_a,
           "quantize"_a, "cache_dtype"_a);
  module.def("compile_file",
             [](const Path& path, const CompileOptions& options, const Callbacks& callbacks) {
               const BuiltinTable builtins = BuiltinsWith(callbacks);
               return MakeModule([&] { return CompileFile(path, options, builtins); });
             });
  module.def("compile_script",
             [](const nb::bytes& text, const CompileOptions& options, const Callbacks& callbacks) {
               const BuiltinTable builtins = BuiltinsWith(callbacks);
               return MakeModule([&] { return CompileScript(View(text), options, builtins); });
             });
  module.def("compile_onnx", [](const nb::bytes& model, const CompileOptions& options) {
    return MakeModule([&] { return CompileOnnx(View(model), options); });
  });
  module.def("torch_operators", TorchOperators);
  module.def("load", [](const Path& path, bool map_file, const Callbacks& callbacks) {
    const LoadOptions options = {.map_file = map_file, .builtins = BuiltinsWith(callbacks)};
    return MakeModule([&] { return Module::Load(path, options); });
  });
  module.def("read_gguf_metadata", [](const Path& path) {
    return Text(ValueOrRaise(RunInterruptibly([&] { return ReadGgufMetadata(path); })));
  });
  module.def("is_module_file", [](const Path& path) { return Module::IsModuleFile(path); });
  nb::class_<ModuleCache>(module, "ModuleCache")
      .def(
          "__init__",
          [](ModuleCache* self, const std::optional<Path>& folder) {
            new (self) ModuleCache(folder.value_or(ModuleCache::DefaultFolder()));
          },
          "folder"_a.none())
      .def("compile_file",
           [](const ModuleCache& self, const Path& path, const CompileOptions& options) {
             return MakeModule([&] { return self.CompileFile(path, options); });
           })
      .def("compile_torch", CompileGraph)
      .def("compile_onnx",
           [](const ModuleCache& self, const nb::bytes& model, const CompileOptions& options) {
             return MakeModule([&] { return self.CompileOnnx(View(model), options); });
           });
}

nb::object DeclaredShape(const ValueType& type, bool prefers_labels) {
  if (!type.dimensions) return nb::none();
  nb::list shape;
  for (const auto& [size, formula, label] : *type.dimensions) {
    const std::string& text = prefers_labels && !label.empty() ? label : formula;
    shape.append(size ? nb::cast(*size) : text.empty() ? nb::none() : nb::object(Text(text)));
  }
  return nb::tuple(shape);
}

nb::list ColumnKeys(const ValueType& type) {
  nb::list keys;
  for (const std::string& key : type.keys)
    keys.append(type.has_integer_keys ? nb::object(nb::int_(Text(key))) : Text(key));
  return keys;
}

nb::dict Entries(const std::map<std::string, std::string>& entries) {
  nb::dict texts;
  for (const auto& [key, value] : entries) texts[Text(key)] = Text(value);
  return texts;
}

void BindSignatures(nb::module_& module) {
  static constexpr const char* kKinds[] = {"any",      "tensor",  "shape",    "scalar",  "tuple",
                                           "function", "strings", "sequence", "optional"};
  nb::class_<ValueType>(module, "ValueType")
      .def_prop_ro("kind",
                   [](const ValueType& self) { return kKinds[static_cast<int>(self.kind)]; })
      .def_prop_ro("dtype",
                   [](const ValueType& self) {
                     return self.dtype ? nb::object(Text(Name(*self.dtype))) : nb::none();
                   })
      .def_prop_ro("shape", [](const ValueType& self) { return DeclaredShape(self, false); })
      .def_prop_ro("_labelled_shape",
                   [](const ValueType& self) { return DeclaredShape(self, true); })
      .def_prop_ro("keys", ColumnKeys)
      .def_prop_ro("items", [](const ValueType& self) { return self.items; })
      .def("__repr__", [](const ValueType& self) { return Text(ToString(self)); });
  nb::class_<Parameter>(module, "Parameter")
      .def_ro("name", &Parameter::name)
      .def_ro("type", &Parameter::type);
  nb::class_<Signature>(module, "Signature")
      .def_ro("name", &Signature::name)
      .def_prop_ro("parameters", [](const Signature& self) { return self.parameters; })
      .def_prop_ro("optional_parameters",
                   [](const Signature& self) { return self.optional_parameters; })
      .def_ro("result", &Signature::result)
      .def_ro("result_names", &Signature::result_names)
      .def_prop_ro("about", [](const Signature& self) { return Entries(self.about); })
      .def_prop_ro("metadata", [](const Signature& self) { return Entries(self.metadata); })
      .def("_name_results", ResultNames)
      .def_ro("initializer_names", &Signature::initializer_names)
      .def("__repr__", [](const Signature& self) { return Text(ToString(self)); });
}

std::vector<std::string> FunctionNames(const BoundModule& self) {
  std::vector<std::string> names;
  for (const EntryPoint& entry : self.module.entry_points()) {
    names.push_back(entry.signature().name);
  }
  return names;
}

void BindModule(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<BoundModule>(module, "Module", nb::is_final())
      .def("__getitem__",
           [](const BoundModule& self, std::string_view name) {
             const EntryPoint entry = ValueOrRaise(self.module.Find(name));
             return Function{ValueOrRaise(entry.AsValue()), &entry.signature(), self.machines};
           })
      .def("__iter__",
           [](const BoundModule& self) { return nb::iter(nb::cast(FunctionNames(self))); })
      .def(
          "save",
          [](const BoundModule& self, const Path& path) {
            const absl::Status status = RunInterruptibly([&] { return self.module.Save(path); });
            if (!status.ok()) Raise(status);
          },
          "path"_a)
      .def_prop_ro("device",
                   [](const BoundModule& self) { return Text(DeviceName(self.module.device())); })
      .def("summary", [](const BoundModule& self) { return Text(self.module.Summary()); })
      .def("disassemble", [](const BoundModule& self) { return Text(self.module.Disassemble()); })
      .def(
          "_with_limits",
          [](const BoundModule& self, int threads, int64_t memory_limit,
             std::optional<int> max_call_depth) {
            MachineOptions options = {.threads = threads, .memory_limit = memory_limit};
            options.max_call_depth = max_call_depth.value_or(options.max_call_depth);
            return BoundModule{self.module, std::make_shared<Machines>(options)};
          },
          "threads"_a, "memory_limit"_a, "max_call_depth"_a.none())
      .def(
          "_set_instrument",
          [](const BoundModule& self, std::optional<nb::callable> instrument) {
            self.machines->instrument = instrument ? *instrument : nb::object();
          },
          "instrument"_a.none());
}

}  // namespace

NB_MODULE(_native, module) {
  // Daemon threads and callbacks can rightly hold objects at exit.
  nb::set_leak_warnings(false);
  module.attr("__version__") = Version();
  BindTensor(module);
  BindValues(module);
  BindSignatures(module);
  BindFunction(module);
  BindModule(module);
  BindCompiler(module);
  BindProtocol(module);
  BindEngine(module);
}

}  // namespace limber::python
