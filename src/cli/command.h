#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostic.h"
#include "base/json.h"
#include "engine/options.h"

// A command is data: its options, and a function from their values to a result. It prints nothing itself, so the
// program and the Python package run the same commands.
namespace cutaway::cli {

struct Option {
  std::string name;   // "--output", or in capitals for a positional argument: "MODEL".
  std::string value;  // What the help calls its value. Empty for a flag, and for a positional argument.
  std::string help;
  bool required = false;
  bool repeats = false;
  std::string alias;  // "-o"
};

using Options = std::vector<Option>;

Options operator+(Options options, const Options& more);

// What the user gave, by the options' names. A value that is malformed or out of range is a usage error.
class Arguments {
 public:
  void add(const std::string& name, std::string value) { values_[name].push_back(std::move(value)); }

  bool has(const std::string& name) const { return values_.contains(name); }
  std::string text(const std::string& name, std::string otherwise = "") const;
  std::vector<std::string> texts(const std::string& name) const;  // Of an option that repeats.
  int64_t integer(const std::string& name, int64_t otherwise, int64_t least = 0, int64_t most = INT32_MAX) const;
  double real(const std::string& name, double otherwise) const;  // Never negative.
  std::vector<double> reals(const std::string& name) const;      // "0.5,0.4,1/255"

  // To pass to a build, or to call. An exception from it must reach the command's caller: that is how Ctrl-C works.
  std::function<void(const Progress&)> progress;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

struct Result {
  std::string text;  // For standard output.
  Json json =
      Json::object();       // In its place with --json. It gains `diagnostics`, and `format` and `version` if absent.
  Diagnostics diagnostics;  // An error among them sets the exit status.
  bool failed = false;      // A comparison failed, so the exit status is 1 even without an error.
};

struct Command {
  std::string name;
  std::string summary;  // Empty for one that the help does not list.
  Options options;      // Besides --json and -v, which all take.
  Result (*run)(const Arguments& arguments) = nullptr;

  bool diagnostics_are_results = false;  // Whether they go to standard output, before the text.

  // For a command with a syntax and an output of its own, in place of `options` and `run`. Returns the exit status.
  // It also runs when the program is started through a link that has the command's name.
  int (*main)(const std::vector<std::string>& words) = nullptr;
};

const std::vector<Command>& commands();  // In cli/commands.cpp.

Diagnostics out_of_host_memory();

// To call in a `catch`: what is being thrown, as diagnostics. Rethrows what is no std::exception.
Diagnostics caught_diagnostics();

int exit_status(const Result& result);
Json to_json(const Result& result, std::string_view command);

}  // namespace cutaway::cli
