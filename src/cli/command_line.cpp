#include "cli/command_line.h"

#include <CLI/CLI.hpp>

#include "analysis/overwriting.h"
#include "base/codes.h"
#include "base/render.h"
#include "onnx/plugins.h"

namespace cutaway::cli {
namespace {

std::string overview() {
  std::vector<TableRow> rows;
  for (const Command& command : commands()) {
    if (!command.summary.empty()) rows.push_back({command.name, command.summary});
  }
  return "Cutaway compiles ONNX models for NVIDIA GPUs and CPUs, and shows what it did.\n\n"
         "Usage: cutaway COMMAND [OPTIONS]\n\n" +
         render_table(rows, "", "  ") + "\n`cutaway COMMAND --help` lists a command's options.\n";
}

bool is_positional(const Option& option) { return !option.name.starts_with('-'); }

std::string help_for(const Command& command, const Options& options) {
  std::string usage = "cutaway " + command.name;
  std::vector<TableRow> rows;
  for (const Option& option : options) {
    std::string spelling = option.name + (option.value.empty() ? "" : " " + option.value);
    if (option.repeats) spelling += " ...";
    if (option.required || is_positional(option)) usage += formatted(option.required ? " {}" : " [{}]", spelling);
    rows.push_back({(option.alias.empty() ? "" : option.alias + ", ") + spelling, option.help});
  }
  return formatted("cutaway {}: {}\n\nUsage: {} [OPTIONS]\n\n{}", command.name, command.summary, usage,
                   render_table(rows, "", "  "));
}

CLI::Option* declare(CLI::App& parser, const Option& option) {
  const std::string names = option.alias.empty() ? option.name : option.alias + "," + option.name;
  if (option.value.empty() && !is_positional(option)) return parser.add_flag(names)->disable_flag_override();
  CLI::Option* declared = parser.add_option(names)->required(option.required);
  if (!option.repeats) return declared->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  return is_positional(option) ? declared->expected(1, -1)->allow_extra_args() : declared;
}

CommandLine parse_options(const Command& command, std::vector<std::string> reversed_words) {
  const Options options = command.options + Options{
                                                {.name = "--plugin",
                                                 .value = "FILE",
                                                 .help = "add the operators of a shared library or an ONNX file",
                                                 .repeats = true},
                                                {"--json", "", "print one JSON object, on failure too"},
                                                {.name = "--verbose", .help = "log each step", .alias = "-v"},
                                            };
  CLI::App parser;
  std::vector<CLI::Option*> declared;
  for (const Option& option : options) declared.push_back(declare(parser, option));
  try {
    parser.parse(std::move(reversed_words));
  } catch (const CLI::CallForHelp&) {
    return {.reply = help_for(command, options)};
  } catch (const CLI::ParseError& error) {
    std::string message = error.what();
    if (message.starts_with("The ")) message[0] = 't';
    throw Error(codes::usage, "{}", message).help("`cutaway {} --help` lists the options", command.name);
  }
  CommandLine line{.command = &command};
  for (size_t index = 0; index < options.size(); ++index) {
    for (const std::string& value : declared[index]->results()) line.arguments.add(options[index].name, value);
  }
  return line;
}

// An option's name means the same in every command.
void protect_inputs(const Command& command, const Arguments& arguments) {
  std::vector<std::string> inputs;
  for (const Option& option : command.options + Options{{"--plugin"}}) {
    if (!is_positional(option) && !option.name.starts_with("--input") && option.name != "--plugin") continue;
    for (const std::string& text : arguments.texts(option.name))
      inputs.insert(inputs.end(), {text, text.substr(text.find('=') + 1)});
  }
  inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  const InPlace in_place = command.name == "edit" || command.name == "quantize" ? InPlace::allow : InPlace::refuse;
  for (const char* option : {"--output", "--csv", "--trace", "--export", "--save"}) {
    if (!arguments.has(option)) continue;
    for (const std::string& input : inputs) refuse_overwriting(option, arguments.text(option), input, in_place);
  }
}

}  // namespace

Result CommandLine::run() const {
  protect_inputs(*command, arguments);
  for (const std::string& path : arguments.texts("--plugin")) load_plugin(path);
  return command->run(arguments);
}

const Command* find_command(std::string_view name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  return found == commands().end() ? nullptr : &*found;
}

CommandLine parse_command_line(const std::vector<std::string>& words) {
  const std::string first = words.empty() ? "" : words.front();
  if (first == "--version") return {.reply = "cutaway " CUTAWAY_VERSION "\n"};
  if (first == "--help" || first == "-h" || first == "help") return {.reply = overview()};
  if (const Command* command = find_command(first)) return parse_options(*command, {words.rbegin(), words.rend() - 1});

  std::vector<std::string> names;
  for (const Command& command : commands()) {
    if (!command.summary.empty()) names.push_back(command.name);
  }
  throw Error(codes::usage, words.empty() ? "no command was given" : "`{}` is not a command", first)
      .help("start with one of: {}", joined(names, ", "))
      .help("`cutaway --help` says what each does");
}

}  // namespace cutaway::cli
