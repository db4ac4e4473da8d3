#include "backends/cuda/codegen/body.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "backends/cuda/codegen/scalars.h"
#include "backends/cuda/codegen/vectors.h"
#include "backends/cuda/embedded_source.h"

namespace cutaway::cuda {
namespace {

using Kind = Instruction::Kind;

constexpr int kMostEarlyBytes = 256;  // Of a thread's registers, for constants that it loads before they are needed.

int widest_vector(DType dtype) { return static_cast<int>(16 / byte_size(dtype)); }

uint64_t fill_pattern(const Instruction& load) {
  std::array<std::byte, 8> bytes{};
  for (size_t at = 0; at < bytes.size(); at += byte_size(load.dtype))
    store_scalar(load.dtype, &bytes[at], load.value, false);
  return std::bit_cast<uint64_t>(bytes);
}

}  // namespace

BodyPrinter::BodyPrinter(const Kernel& kernel, const BufferCounts& buffers, Code& code)
    : kernel_(kernel),
      buffers_(buffers),
      code_(code),
      over_domain_(varies_over_domain(kernel)),
      coarse_(may_be_coarse(kernel)),
      provided_(kernel.body.size()) {
  for (int id = 0; id < std::ssize(kernel.body); ++id) choices_.push_back(choices_of(kernel, id));
}

void BodyPrinter::begin(std::vector<Point> points) {
  points_ = std::move(points);
  values_.assign(kernel_.body.size(), {});
  loaded_.assign(kernel_.body.size(), {});
}

std::vector<int> BodyPrinter::loads_behind(const std::vector<int>& roots) const {
  std::vector<bool> needed(kernel_.body.size());
  for (const int root : roots) needed[root] = true;
  std::vector<int> loads;
  for (int id = static_cast<int>(needed.size()); id-- > 0;) {
    if (!needed[id] || !provided_[id].empty()) continue;
    if (!choices_[id].empty()) {
      loads.push_back(id);
    } else {
      for (const int argument : kernel_.body[id].arguments) needed[argument] = true;
    }
  }
  std::ranges::reverse(loads);
  return loads;
}

void BodyPrinter::load_for(const std::vector<int>& roots) {
  std::vector<int> loads = loads_behind(roots);
  for (const int id : instructions_of_kind(kernel_, Kind::position)) {
    // Indices of gathers come first, so that no gather waits for another.
    std::vector<int> first = loads_behind({id});
    std::erase_if(first, [&](int load) { return !dependencies(kernel_.body[load]).empty(); });
    loads.insert(loads.begin(), first.begin(), first.end());
  }
  for (const int load : loads) issue(load, false);
}

void BodyPrinter::load_constants_for(const std::vector<int>& roots) {
  for (const int id : loads_behind(roots)) {
    const Instruction& load = kernel_.body[id];
    int bytes = 0;
    for (const Register& held : registers_) bytes += held.bytes;
    if (bytes >= kMostEarlyBytes) return;
    if (load.kind == Kind::load && buffers_.is_constant(load.buffer) && dependencies(load).empty()) issue(id, true);
  }
}

void BodyPrinter::issue(int instruction, bool early) {
  if (!loaded_[instruction].empty()) return;
  const std::vector<Choice>& choices = choices_[instruction];
  const Instruction& fallback = choices[0].load;
  std::vector<Wanted> wanted(points_.size());
  std::vector<Texts> conditions(points_.size());
  for (int point = 0; point < std::ssize(points_); ++point) {
    for (const auto& [load, further] : choices) {
      std::vector<Guard> guards = at(load.guards, point);
      std::ranges::copy(liveness(instruction, point), std::back_inserter(guards));
      conditions[point].push_back(code_.condition(guards));
      wanted[point].indices.push_back(at(load.index, point));
      wanted[point].context += formatted("{},{},", conditions[point].back(), at(further, point));
    }
  }

  loaded_[instruction].resize(points_.size());
  for (const VectorAccess& access : find_vectors(wanted, widest_vector(fallback.dtype))) {
    std::string from;
    Texts tests;
    for (size_t choice = 0; choice < choices.size(); ++choice) {
      const std::string& test = conditions[access.first][choice];
      if (test == "false") continue;
      const std::string place = address(choices[choice], wanted[access.first].indices[choice], test, access.first);
      from =
          from.empty() || test.empty() ? place : code_.name("void*", formatted("{} ? {} : {}", test, place, from), 'p');
      tests.push_back(test.empty() ? "true" : test);
    }
    if (from.empty()) continue;
    const int bytes = access.width * static_cast<int>(byte_size(fallback.dtype));
    const bool is_constant = kernel_.body[instruction].kind == Kind::load && buffers_.is_constant(fallback.buffer);
    const std::string load =
        early || std::ranges::count(tests, "true") == 0
            ? formatted("fused::load_if<{}>({}, {}, {:#x})", bytes, joined(tests, " | "), from, fill_pattern(fallback))
            : formatted("fused::load<{}{}>({})", bytes, is_constant ? ", true" : "", from);
    const std::string words = code_.name("auto", load, 'r');
    if (std::ranges::count(registers_, words, &Register::name) == 0) registers_.push_back({words, bytes});
    for (const auto& [point, lane] : access.members) loaded_[instruction][point] = {words, lane};
  }
}

const Texts& BodyPrinter::values(int instruction) {
  Texts& texts = values_[instruction];
  if (!texts.empty()) return texts;
  if (!choices_[instruction].empty()) issue(instruction, false);
  for (int point = 0; point < std::ssize(points_); ++point) texts.push_back(compute(instruction, point));
  return texts;
}

std::string BodyPrinter::compute(int instruction, int point) {
  const Instruction& in = kernel_.body[instruction];
  const auto named = [&](const std::string& text) { return code_.name(held_type(in.dtype), text); };
  if (!provided_[instruction].empty()) return provided_[instruction][points_[point].row];
  if (!loaded_[instruction].empty()) {
    const auto& [words, lane] = loaded_[instruction][point];
    if (words.empty()) return literal_text(in.dtype, choices_[instruction][0].load.value);
    const std::string text = formatted("fused::element<{}, {}>({})", stored_type(in.dtype), lane, words);
    return named(is_small_float(in.dtype) ? formatted("fused::{}::decode({})", in.dtype, text) : text);
  }
  if (in.kind == Kind::literal) return code_.literal(in.dtype, in.value);
  if (in.kind == Kind::index) return named(code_.text_of(at(in.index, point)));
  if (in.kind == Kind::inside) {
    const std::string test = code_.condition(at(in.guards, point));
    return test.empty() ? "true" : test;
  }

  Texts arguments;
  for (const int argument : in.arguments) arguments.push_back(values(argument)[point]);
  const DType operand_type = kernel_.body[in.arguments.back()].dtype;
  if (in.kind == Kind::map) return named(map_text(in.fn, operand_type, arguments, coarse_[instruction]));
  if (in.kind == Kind::cast) {
    const std::string text = cast_text(in.cast, operand_type, arguments[0]);
    return text == arguments[0] ? text : named(text);
  }
  ensure(in.kind == Kind::position, "instruction {} has no value yet", instruction);
  std::vector<Guard> guards = at(in.guards, point);
  std::ranges::copy(liveness(instruction, point), std::back_inserter(guards));
  const std::string counts = code_.condition(guards);
  return code_.name(in.extent >> 31 == 0 ? "int" : "long long",
                    formatted("fused::position({}, {}, {}, buffers)", arguments[0], code_.number(in.extent),
                              counts.empty() ? "true" : counts),
                    'i');
}

void BodyPrinter::store(int instruction, const std::vector<Guard>& more_guards) {
  const Instruction& in = kernel_.body[instruction];
  int source = in.arguments[0];
  // The store itself rounds.
  if (const Instruction& cast = kernel_.body[source];
      cast.kind == Kind::cast && is_half(cast.dtype) && kernel_.body[cast.arguments[0]].dtype == DType::f32) {
    source = cast.arguments[0];
  }
  const Texts& texts = values(source);
  std::vector<Wanted> wanted;
  for (int point = 0; point < std::ssize(points_); ++point) {
    std::vector<Guard> guards = liveness(instruction, point);
    guards.insert(guards.end(), more_guards.begin(), more_guards.end());
    wanted.push_back({code_.condition(guards), {at(in.index, point)}});
  }
  for (const VectorAccess& access : find_vectors(wanted, widest_vector(in.dtype))) {
    Texts lanes(access.width);
    for (const auto& [point, lane] : access.members) {
      lanes[lane] =
          is_small_float(in.dtype) ? formatted("fused::{}::encode({}, false)", in.dtype, texts[point]) : texts[point];
    }
    const auto& [test, indices] = wanted[access.first];
    code_.line(formatted("{}fused::store({}, {{{}}});", test.empty() ? "" : formatted("if ({}) ", test),
                         address(in, indices[0]), joined(lanes, ", ")));
  }
}

std::vector<BodyPrinter::Register> BodyPrinter::keep_only_loads(const std::string& holder) {
  values_.assign(kernel_.body.size(), {});
  for (std::vector<Lane>& lanes : loaded_) {
    for (Lane& lane : lanes) {
      if (!lane.words.empty()) lane.words = formatted("{}.{}", holder, lane.words);
    }
  }
  return registers_;
}

Index BodyPrinter::at(const Index& index, int point) {
  return index.replaced([&](const Index::Atom& leaf) {
    if (leaf.kind == Index::Atom::Kind::axis) return points_[point].axes[leaf.id];
    return code_.variable(values(leaf.id)[point], leaf.highest + 1);
  });
}

std::vector<Guard> BodyPrinter::at(const std::vector<Guard>& guards, int point) {
  std::vector<Guard> result;
  for (const Guard& guard : guards) result.push_back({at(guard.index, point), guard.extent});
  return result;
}

std::vector<Guard> BodyPrinter::liveness(int instruction, int point) const {
  std::vector<Guard> guards = points_[point].row_guards;
  if (over_domain_[instruction]) std::ranges::copy(points_[point].domain_guards, std::back_inserter(guards));
  return guards;
}

std::string BodyPrinter::address(const Instruction& access, const Index& index) {
  return formatted("{}{} + {}", access.kind == Kind::load ? "in" : "out", access.buffer, code_.text_of(index));
}

std::string BodyPrinter::address(const Choice& choice, const Index& index, const std::string& test, int point) {
  if (choice.further == 0) return address(choice.load, index);
  std::string buffer = code_.text_of(at(choice.further, point) + choice.load.buffer);
  if (!test.empty()) buffer = formatted("{} ? {} : 0", test, buffer);
  return formatted("(const {}*)buffers.at[{}] + {}", stored_type(choice.load.dtype), buffer, code_.text_of(index));
}

std::vector<int> instructions_of_kind(const Kernel& kernel, Kind kind) {
  std::vector<int> found;
  for (int id = 0; id < std::ssize(kernel.body); ++id) {
    if (kernel.body[id].kind == kind) found.push_back(id);
  }
  return found;
}

void declare_pointers(const Kernel& kernel, const BufferCounts& buffers, Kind access, Code& code) {
  std::set<int> declared;
  for (const Instruction& in : kernel.body) {
    if (in.kind != access || !declared.insert(in.buffer).second) continue;
    const bool reads = access == Kind::load;
    code.line(formatted("auto* const {}{} = ({}{}*)buffers.at[{}];", reads ? "in" : "out", in.buffer,
                        reads ? "const " : "", stored_type(in.dtype), in.buffer + (reads ? 0 : buffers.inputs)));
  }
}

std::string_view support_for(const Kernel& kernel) {
  const bool needed = std::ranges::any_of(kernel.body, is_small_float, &Instruction::dtype);
  return needed ? embedded_source("small_floats.cuh") : "";
}

}  // namespace cutaway::cuda
