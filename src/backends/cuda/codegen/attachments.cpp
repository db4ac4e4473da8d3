// Prints the code that hand-written kernels run before and after their own.
#include <algorithm>

#include "backends/cuda/codegen/body.h"
#include "backends/cuda/codegen/scalars.h"
#include "kernel/coordinates.h"
#include "ops/linear.h"

namespace cutaway::cuda {
namespace {

using Kind = Instruction::Kind;

// A struct whose `load` issues all of a kernel's loads for a run of columns, and whose `finish` does the rest.
class AttachmentPrinter {
 public:
  AttachmentPrinter(const Group& group, int64_t columns, int lanes, bool sizes_vary)
      : kernel_(group.kernel),
        buffers_(buffer_counts(group)),
        code_(2, sizes_vary),
        body_(kernel_, buffers_, code_),
        runs_(columns / lanes),
        lanes_(lanes) {}

  Code& code() { return code_; }
  BodyPrinter& body() { return body_; }
  int loaded_bytes() const { return loaded_bytes_; }

  Index first_column() { return code_.declare("run", formatted("(unsigned)column / {}", lanes_), runs_) * lanes_; }

  void print_load() {
    declare_pointers(kernel_, buffers_, Kind::load, code_);
    body_.load_for(instructions_of_kind(kernel_, Kind::store));
    for (const int id : instructions_of_kind(kernel_, Kind::position)) body_.values(id);
    Texts names;
    for (const auto& [name, bytes] : body_.keep_only_loads("loaded")) {
      members_ += formatted("    fused::Words<{}> {};\n", bytes, name);
      loaded_bytes_ += std::max(bytes, 4);
      names.push_back(name);
    }
    code_.line(formatted("return {{{}}};", joined(names, ", ")));
    load_ = code_.take_text();
    first_column();
  }

  void print_stores() {
    declare_pointers(kernel_, buffers_, Kind::store, code_);
    for (const int id : instructions_of_kind(kernel_, Kind::store)) body_.store(id);
  }

  void print_results() {
    const Texts& results = body_.values(kernel_.body.back().arguments[0]);
    for (size_t point = 0; point < results.size(); ++point)
      code_.line(formatted("result[{}] = {};", point, results[point]));
  }

  std::string text(std::string_view name, std::string_view load_parameters, std::string_view finish_parameters) {
    return formatted(
        "{}struct {} {{\n"
        "  struct Loaded {{\n{}  }};\n\n"
        "  static __device__ __forceinline__ Loaded load({}) {{\n{}  }}\n\n"
        "  static __device__ __forceinline__ void finish({}) {{\n{}  }}\n"
        "}};\n",
        support_for(kernel_), name, members_, load_parameters, load_, finish_parameters, code_.take_text());
  }

 private:
  const Kernel& kernel_;
  BufferCounts buffers_;
  Code code_;
  BodyPrinter body_;
  int64_t runs_;
  int lanes_;
  std::string members_;
  std::string load_;
  int loaded_bytes_ = 0;
};

}  // namespace

bool can_return(const Group& group) {
  const Kernel& kernel = group.kernel;
  if (kernel.body.empty() || group.outputs.size() != 1 || kernel.parallel_axes < std::ssize(kernel.extents))
    return false;
  const Instruction& store = kernel.body.back();
  return held_type(store.dtype) == "float" && store.index == flattened(axes_over(kernel.extents), kernel.extents);
}

std::string print_epilogue(const Group& group, int lanes, const EpilogueOptions& options) {
  const Ints& extents = group.kernel.extents;
  ensure(extents.at(1) % lanes == 0 && (!options.returns || can_return(group)), "cannot print this epilogue");
  // In decoding, a product keeps its sizes while its epilogue reads a new row of some table at each step. Convolutions
  // would gain nothing, as their own sizes are built in.
  AttachmentPrinter printer(group, extents[1], lanes, group.sizes_vary && group.anchor->is<MatMul>());
  const Index row = printer.code().variable("row", extents[0]);
  const Index column = printer.first_column();
  std::vector<Point> points;
  Texts anchor;
  for (int lane = 0; lane < lanes; ++lane) {
    points.push_back({{row, column + lane}, lane});
    anchor.push_back(formatted("({})anchor[{}]", held_type(group.anchor_type.dtype), lane));
  }
  printer.body().begin(std::move(points));
  for (const int id : instructions_of_kind(group.kernel, Kind::anchor)) printer.body().provide(id, anchor);
  printer.print_load();

  const std::string place = "const Buffers& buffers, int row, int column";
  std::string parameters = formatted("{}, const float (&anchor)[{}], const Loaded& loaded", place, lanes);
  if (options.returns) {
    parameters += formatted(", float (&result)[{}]", lanes);
    printer.print_results();
  } else {
    printer.print_stores();
  }
  return printer.text("Epilogue", place, parameters);
}

Prologue print_prologue(const Group& group, int64_t columns, int rows, int lanes) {
  const Ints& extents = group.kernel.extents;
  ensure(!group.anchor && can_return(group) && columns % lanes == 0, "cannot print this prologue");
  AttachmentPrinter printer(group, columns, lanes, /*sizes_vary=*/false);
  const Index column = printer.first_column();
  std::vector<Point> points;
  for (int each = 0; each < rows; ++each) {
    const Index row = printer.code().variable(formatted("rows[{}]", each), product(extents) / columns);
    for (int lane = 0; lane < lanes; ++lane) points.push_back({unflattened(row * columns + column + lane, extents)});
  }
  printer.body().begin(std::move(points));
  printer.print_load();
  printer.print_results();
  const std::string place = formatted("const int (&rows)[{}], int column", rows);
  return {printer.text("Prologue", "const Buffers& buffers, " + place,
                       formatted("{}, const Loaded& loaded, float (&result)[{}]", place, rows * lanes)),
          printer.loaded_bytes()};
}

}  // namespace cutaway::cuda
