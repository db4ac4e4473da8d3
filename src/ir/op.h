#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/diagnostic.h"
#include "base/tensor.h"
#include "ir/value.h"

namespace cutaway {

constexpr int kAnyNumber = 1 << 30;  // As an upper limit on a count or a rank.

// What a type rule sees, with the checks that rules share. Each check throws an Error that labels the operands.
class Operands {
 public:
  explicit Operands(const Values& values) : values_(values) {}

  int count() const { return static_cast<int>(values_.size()); }
  const Type& operator[](int position) const { return values_.at(position).type(); }
  Label label(int position, std::string message = "") const;

  void require_count(int least, int most) const;
  void require_rank(int position, int least, int most) const;
  void require_axis(int position, int64_t axis) const;
  void require_same_dtype(int a, int b) const;
  void require_integer(int position) const;
  void require_broadcast(int from, const Shape& to) const;

 private:
  const Values& values_;
};

// Visits an operator's attributes: to print them, to compare them, and to substitute sizes.
class Fields {
 public:
  virtual ~Fields() = default;
  virtual void operator()(std::string_view /*name*/, Size& /*size*/) = 0;
  virtual void operator()(std::string_view /*name*/, Shape& /*sizes*/) = 0;
  virtual void operator()(std::string_view /*name*/, Type& /*type*/) = 0;
  virtual void operator()(std::string_view /*name*/, std::shared_ptr<const Graph>& /*graph*/) = 0;
  virtual void text(std::string_view name, const std::string& value) = 0;

  template <class T>
  void operator()(std::string_view name, const T& value) {
    text(name, formatted("{}", value));
  }
};

// How the rest of the compiler must treat an operator.
enum class Role : uint8_t {
  compute,
  source,  // It has no operands: an input or a constant.
  view,    // It only rearranges its one operand, and loses nothing.
  // The host drives it, between plans. It binds the symbols in its result types that are not bound yet.
  dynamic,
};

// Holds any operator, which is a plain struct with:
//   static constexpr std::string_view name;
//   Type infer(const Operands&) const;     or Types, for several results
//   void fields(Fields&);                  if it has attributes
//   static constexpr Role role;            if that is not `compute`
//   Value expand(const Values&) const;     if it is a composite: its definition in simpler operators
class Op {
 public:
  template <class T>
    requires requires {
      &T::infer;
      T::name.size();
    }
  Op(T op) : held_(std::make_shared<Held<T>>(std::move(op))) {}

  template <class T>
  const T* as() const {
    return held_->tag == &T::name ? &static_cast<const Held<T>&>(*held_).op : nullptr;
  }
  template <class T>
  bool is() const {
    return held_->tag == &T::name;
  }

  std::string_view name() const { return *held_->tag; }
  Role role() const { return held_->role; }
  bool is_composite() const { return held_->is_composite; }
  Types infer(const Values& operands) const { return held_->infer(Operands(operands)); }
  Value expand(const Values& operands) const { return held_->expand(operands); }

  Op with_fields(Fields& change) const;            // A copy whose attributes `change` has visited.
  Op substituted(const Bindings& bindings) const;  // Subgraphs stay symbolic: they are specialised when they run.

 private:
  struct Interface {
    virtual ~Interface() = default;
    virtual Types infer(const Operands& operands) const = 0;
    virtual Value expand(const Values& operands) const = 0;
    virtual Op with_fields(Fields& change) const = 0;

    const std::string_view* tag = nullptr;
    Role role = Role::compute;
    bool is_composite = false;
  };

  template <class T>
  struct Held final : Interface {
    static constexpr bool kExpands = requires { &T::expand; };

    explicit Held(T held) : op(std::move(held)) {
      tag = &T::name;
      is_composite = kExpands;
      if constexpr (requires { T::role; }) role = T::role;
    }
    Types infer(const Operands& operands) const override { return Types{op.infer(operands)}; }
    Value expand(const Values& operands) const override {
      if constexpr (kExpands) return op.expand(operands);
      throw_internal_error(formatted("{} has no expansion", T::name));
    }
    Op with_fields(Fields& change) const override {
      T copy = op;
      if constexpr (requires { copy.fields(change); }) copy.fields(change);
      return copy;
    }

    T op;
  };

  std::shared_ptr<const Interface> held_;
};

// "conv<strides=[2,2], ...>". Equal text means equal operators, except for those that hold a large tensor or a graph.
std::string to_string(const Op& op);

}  // namespace cutaway
