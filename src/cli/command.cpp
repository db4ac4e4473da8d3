#include "cli/command.h"

#include <algorithm>
#include <cmath>
#include <new>
#include <system_error>

#include "analysis/parse.h"
#include "base/codes.h"
#include "base/render.h"

namespace cutaway::cli {
namespace {

std::optional<double> parse_fraction(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '/');
  const std::optional<double> numerator = parse_real(parts.front());
  const std::optional<double> denominator = parts.size() == 1 ? 1 : parse_real(parts.back());
  if (parts.size() > 2 || !numerator || denominator.value_or(0) == 0) return std::nullopt;
  return *numerator / *denominator;
}

}  // namespace

Options operator+(Options options, const Options& more) {
  options.insert(options.end(), more.begin(), more.end());
  return options;
}

std::string Arguments::text(const std::string& name, std::string otherwise) const {
  return has(name) ? values_.at(name).back() : std::move(otherwise);
}

std::vector<std::string> Arguments::texts(const std::string& name) const {
  return has(name) ? values_.at(name) : std::vector<std::string>();
}

int64_t Arguments::integer(const std::string& name, int64_t otherwise, int64_t least, int64_t most) const {
  if (!has(name)) return otherwise;
  const std::optional<int64_t> value = parse_integer(text(name));
  if (value && *value >= least && *value <= most) return *value;
  throw Error(codes::usage, "`{}` is not a valid value for {}", text(name), name)
      .help("give a whole number from {} to {}", least, most);
}

double Arguments::real(const std::string& name, double otherwise) const {
  if (!has(name)) return otherwise;
  const std::optional<double> value = parse_real(text(name));
  if (value && *value >= 0) return *value;
  throw Error(codes::usage, "`{}` is not a valid value for {}", text(name), name)
      .help("give a number that is not negative, such as 0.5");
}

std::vector<double> Arguments::reals(const std::string& name) const {
  std::vector<double> values;
  for (const std::string& list : texts(name)) {
    for (const std::string_view item : split(list, ',')) {
      const std::optional<double> value = parse_fraction(item);
      if (!value) {
        throw Error(codes::usage, "`{}` is not a valid value for {}", list, name)
            .help("give numbers with commas between them, such as 0.485,0.456,0.406 or 1/255");
      }
      values.push_back(*value);
    }
  }
  return values;
}

Diagnostics out_of_host_memory() {
  return Error(codes::out_of_memory, "the host has run out of memory")
      .help("use smaller inputs (--shapes), raise the memory limit, or close other programs")
      .diagnostics();
}

Diagnostics caught_diagnostics() {
  try {
    throw;
  } catch (const Error& error) {
    return error.diagnostics();
  } catch (const std::bad_alloc&) {
    return out_of_host_memory();
  } catch (const std::exception& error) {
    const auto* refusal = dynamic_cast<const std::system_error*>(&error);
    if (refusal != nullptr && refusal->code() == std::errc::resource_unavailable_try_again) {
      return Error(codes::out_of_memory, "the host cannot start another thread")
          .help("use fewer --threads, or raise the limits on memory and processes (`ulimit -v`, `ulimit -u`)")
          .diagnostics();
    }
    try {
      throw_internal_error(error.what());
    } catch (const Error& internal) {
      return internal.diagnostics();
    }
  }
}

int exit_status(const Result& result) {
  const auto error = std::ranges::find(result.diagnostics, Severity::error, &Diagnostic::severity);
  return error == result.diagnostics.end() ? int{result.failed} : static_cast<int>(error->code.blame);
}

Json to_json(const Result& result, std::string_view command) {
  Json json =
      Json::object({{"format", command.empty() ? "cutaway" : formatted("cutaway.{}", command)}, {"version", 1}});
  for (const auto& [key, value] : result.json.members()) json.set(key, value);
  Json diagnostics = Json::array(result.diagnostics, cutaway::to_json);
  for (const Json& own : result.json["diagnostics"].items()) diagnostics.push_back(own);
  return json.set("diagnostics", std::move(diagnostics));
}

}  // namespace cutaway::cli
