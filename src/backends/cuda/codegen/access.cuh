// Vector loads and stores for generated code. Data stays in 32-bit words until an element is needed.
namespace fused {

template <int Bytes>
struct Words {
  unsigned at[(Bytes + 3) / 4];
};

template <int Bytes, bool Constant = false>
__device__ __forceinline__ Words<Bytes> load(const void* from) {
  const auto read = [&]<class T>(T) { return Constant ? __ldg((const T*)from) : *(const T*)from; };
  if constexpr (Bytes == 16) {
    const uint4 v = read(uint4{});
    return {{v.x, v.y, v.z, v.w}};
  } else if constexpr (Bytes == 8) {
    const uint2 v = read(uint2{});
    return {{v.x, v.y}};
  } else if constexpr (Bytes == 4) {
    return {{read(0u)}};
  } else if constexpr (Bytes == 2) {
    return {{read((unsigned short)0)}};
  } else {
    return {{read((unsigned char)0)}};
  }
}

// It has no branch, which would make later loads wait for this one. It also stays where it is written: the compiler
// sinks an ordinary load of weights to its first use, below wait_for_inputs(). `fill` repeats every 8 bytes.
template <int Bytes>
__device__ __forceinline__ Words<Bytes> load_if(bool wanted, const void* from, unsigned long long fill) {
  Words<Bytes> v;
#pragma unroll
  for (int i = 0; i < (Bytes + 3) / 4; ++i) v.at[i] = unsigned(fill >> i % 2 * 32);
#ifdef __CUDA_ARCH__
#define LOAD_IF(condition, text, ...)                                                    \
  asm volatile("{.reg .pred p; setp.ne.b32 p, " condition ", 0; @p ld.global." text ";}" \
               : __VA_ARGS__                                                             \
               : "l"(from), "r"(+wanted))
  if constexpr (Bytes == 16) {
    LOAD_IF("%5", "v4.u32 {%0, %1, %2, %3}, [%4]", "+r"(v.at[0]), "+r"(v.at[1]), "+r"(v.at[2]), "+r"(v.at[3]));
  } else if constexpr (Bytes == 8) {
    LOAD_IF("%3", "v2.u32 {%0, %1}, [%2]", "+r"(v.at[0]), "+r"(v.at[1]));
  } else if constexpr (Bytes == 4) {
    LOAD_IF("%2", "u32 %0, [%1]", "+r"(v.at[0]));
  } else if constexpr (Bytes == 2) {
    LOAD_IF("%2", "u16 %0, [%1]", "+r"(v.at[0]));
  } else {
    LOAD_IF("%2", "u8 %0, [%1]", "+r"(v.at[0]));
  }
#undef LOAD_IF
#else
  if (wanted) v = load<Bytes>(from);
#endif
  return v;
}

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <class T>
constexpr bool kIsHalf = kSame<T, f16> || kSame<T, bf16>;

// Element `Lane` of a load of T, in the type that holds it.
template <class T, int Lane, int Bytes>
__device__ __forceinline__ auto element(const Words<Bytes>& words) {
  constexpr int kByte = Lane * sizeof(T);
  if constexpr (sizeof(T) == 8) {
    const long long bits = words.at[kByte / 4] | (unsigned long long)words.at[kByte / 4 + 1] << 32;
    return kSame<T, double> ? T(__longlong_as_double(bits)) : T(bits);
  } else if constexpr (kIsHalf<T>) {
    const float2 pair = unpack_pair<T>(words.at[kByte / 4]);
    return Lane % 2 == 0 ? pair.x : pair.y;
  } else if constexpr (kSame<T, float>) {
    return __uint_as_float(words.at[Lane]);
  } else {
    const unsigned bits = words.at[kByte / 4] >> kByte % 4 * 8;
    return T(kSame<T, bool> ? bits & 0xff : bits);
  }
}

template <class T, class Held>
__device__ __forceinline__ unsigned long long bits_of(Held x) {
  if constexpr (kIsHalf<T>) {
    return narrow<T>(x).bits;
  } else if constexpr (kSame<T, float>) {
    return __float_as_uint(x);
  } else if constexpr (kSame<T, double>) {
    return __double_as_longlong(x);
  } else {
    return (unsigned long long)x & ~0ull >> (64 - 8 * sizeof(T));
  }
}

template <class T, class Held, int N>
__device__ __forceinline__ void store(T* to, const Held (&values)[N]) {
  constexpr int kBytes = N * sizeof(T);
  Words<kBytes> v{};
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if constexpr (kIsHalf<T> && N > 1) {
      if (i % 2 == 1) v.at[i / 2] = pack_pair<T>(values[i - 1], values[i]);
    } else {
      v.at[i * sizeof(T) / 4] |= unsigned(bits_of<T>(values[i])) << i * sizeof(T) % 4 * 8;
      if constexpr (sizeof(T) == 8) v.at[2 * i + 1] = bits_of<T>(values[i]) >> 32;
    }
  }
  if constexpr (kBytes == 16) {
    *(uint4*)to = uint4{v.at[0], v.at[1], v.at[2], v.at[3]};
  } else if constexpr (kBytes == 8) {
    *(uint2*)to = uint2{v.at[0], v.at[1]};
  } else if constexpr (kBytes == 4) {
    *(unsigned*)to = v.at[0];
  } else if constexpr (kBytes == 2) {
    *(unsigned short*)to = v.at[0];
  } else {
    *(unsigned char*)to = v.at[0];
  }
}

// A gather's index as a position on its axis. One outside becomes 0, and raises the fault if it `counts`.
template <class Buffers>
__device__ __forceinline__ long long position(long long index, long long extent, bool counts, const Buffers& buffers) {
  const bool is_valid = index >= -extent && index < extent;
  if (counts && !is_valid) *buffers.fault = buffers.fault_code;
  return !is_valid ? 0 : index < 0 ? index + extent : index;
}

}  // namespace fused
