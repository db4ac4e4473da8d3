#pragma once

#include "backends/cpu/simd/bytes.h"

// Products of u8 by i8 on the matrix unit of a Xeon. It takes the panels of multiply_bytes(), but wants the left
// operand's rows evenly spaced.
namespace cutaway::cpu::simd {

constexpr int64_t kAmxRows = 32;   // They are read and written so many at a time.
constexpr int64_t kAmxDepth = 64;  // So much is read at a time, which may reach past a panel's end.

bool has_amx();    // The first call asks Linux for leave to use it. False if the instruction set is capped.
void forgo_amx();  // Before any plan is made.

struct EvenRows {
  uint8_t* data = nullptr;
  int64_t depth = 0;  // A multiple of kAmxDepth.
  int64_t stride = 0;
};

// Puts each row's segments end to end, in whole quads as in a panel, and then zeros.
void gather_rows(const RowTable& table, int64_t rows, const EvenRows& to);

// Reads `left` in place of the job's, and always writes the sums.
void multiply_by_amx(const EvenRows& left, const ByteMultiplication& job);

}  // namespace cutaway::cpu::simd
