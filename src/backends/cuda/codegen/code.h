#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "kernel/kernel.h"

namespace cutaway::cuda {

// The statements of one function. An expression that is named twice in a scope is computed once.
// Its indices are over variables, which take the place of a kernel's axes.
class Code {
 public:
  // Where sizes vary, numbers are launch arguments: see size_arguments.h.
  explicit Code(int depth = 1, bool sizes_vary = false) : depth_(depth), sizes_vary_(sizes_vary) {}

  void line(std::string_view text);
  void open(std::string_view head);  // "head {"
  void close();
  std::string take_text();  // What follows is another function's, which sees only the same variables.

  std::string name(std::string_view type, const std::string& expression, char prefix = 'v');

  Index variable(const std::string& name, int64_t extent);  // One that the code has declared.
  Index declare(const std::string& name, const std::string& expression, int64_t extent);

  // The coordinates of the `slot`th of the points within `sizes`, and the guard that there is such a point.
  std::pair<std::vector<Index>, Guard> locate(const Index& slot, const Ints& sizes);

  std::string number(int64_t value, bool is_wide = false) const;
  std::string literal(DType dtype, Scalar value);
  std::string text_of(const Index& index);
  std::string condition(const std::vector<Guard>& guards);  // Empty if they always hold, "false" if they never do.

 private:
  std::string text_of(const Index::Atom& atom);

  std::string text_;
  int depth_;
  bool sizes_vary_;
  int names_ = 0;
  std::vector<std::map<std::string, std::string>> scopes_{1};  // From expressions to their names.
  std::vector<std::string> variables_;
};

}  // namespace cutaway::cuda
