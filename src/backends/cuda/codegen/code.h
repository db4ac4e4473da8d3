#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernel/kernel.h"

namespace cutaway::cuda {

// The statements of one function. An expression that is named twice in a scope is computed once.
// Its indices are over variables, which take the place of a kernel's axes.
class Code {
 public:
  explicit Code(int depth = 1) : depth_(depth) {}

  void line(std::string_view text);
  void open(std::string_view head);  // "head {"
  void close();
  std::string take_text();  // What follows is another function's, which sees only the same variables.

  std::string name(std::string_view type, const std::string& expression, char prefix = 'v');

  Index variable(const std::string& name, int64_t extent);  // One that the code has declared.
  Index declare(const std::string& name, const std::string& expression, int64_t extent);

  std::string text_of(const Index& index);
  std::string condition(const std::vector<Guard>& guards);  // Empty if they always hold, "false" if they never do.

 private:
  std::string text_of(const Index::Atom& atom);

  std::string text_;
  int depth_;
  int names_ = 0;
  std::vector<std::map<std::string, std::string>> scopes_{1};  // From expressions to their names.
  std::vector<std::string> variables_;
};

}  // namespace cutaway::cuda
