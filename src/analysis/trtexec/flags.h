#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cutaway::trtexec {

// The flags of trtexec 8, 10 and 11, by its grammar: only `--key=value`, and any value switches a flag on.
class Flags {
 public:
  // Warns of each flag that means nothing here. Throws for one that is unknown, or whose meaning cannot be had.
  explicit Flags(const std::vector<std::string>& words);

  const std::string& command() const { return command_; }
  bool has(std::string_view name) const { return values_.contains(name); }
  std::string text(std::string_view name, std::string_view otherwise = "") const;
  std::string path(std::string_view name) const;  // With a leading `~` expanded.
  double number(std::string_view name, double otherwise, double least = 0, double most = 1e9) const;
  std::string choice(std::string_view name,
                     const std::vector<std::string_view>& choices) const;  // The first by default.
  std::vector<std::string> list(std::string_view name) const;

  // `name:value,...`. A name may be in single quotes, and else it runs to the last colon.
  std::vector<std::pair<std::string, std::string>> pairs(std::string_view name) const;

 private:
  std::string command_;
  std::map<std::string, std::string, std::less<>> values_;
};

std::string help_text();

bool matches(std::string_view pattern, std::string_view name);  // With at most one `*`.

}  // namespace cutaway::trtexec
