// One pass of a merge sort of positions. Runs of `run` elements, of which the first `kCount` are sorted and the rest
// forgotten, merge `kFanIn` at a time: each element finds its place by a binary search of the other runs.

using Key = decltype(number(X::Type{}));

__device__ bool is_below(Key a, Key b) { return a < b || (b != b && a == a); }

__device__ bool comes_first(Key a, Int a_position, Key b, Int b_position) {
  if (is_below(a, b)) return !kDescending;
  return is_below(b, a) ? kDescending : a_position < b_position;
}

__device__ Int least(Int a, Int b) { return a < b ? a : b; }

extern "C" __global__ void __launch_bounds__(kThreads) sort(Buffers buffers, Int run, int pass) {
  wait_for_inputs();
  const Int elements = kOuter * kLength * kInner;
  const Int element = thread_number();
  const Int slot = element / kInner % kLength;
  if (element >= elements || slot % run >= kCount) return;
  const Int start = element - slot * kInner;
  const auto* x = address_of<X>(buffers) + start;
  int* workspace = static_cast<int*>(buffers.at[kOutput + 1]);
  const auto position_in = [&](Int at) {
    return pass == 0 ? at : workspace[(pass - 1) % 2 * elements + start + at * kInner];
  };

  const Int position = position_in(slot);
  const Key key = number(x[position * kInner]);
  const Int merged_start = slot - slot % (run * kFanIn);
  const Int merged_end = least(merged_start + run * kFanIn, kLength);
  Int place = 0;
  for (Int other = merged_start; other < merged_end && place < kCount; other += run) {
    Int low = 0;
    for (Int high = least(least(run, kCount), kLength - other); low < high;) {
      const Int middle = (low + high) / 2;
      const Int rival = position_in(other + middle);
      if (comes_first(number(x[rival * kInner]), rival, key, position)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    place += low;
  }

  if (place >= kCount) return;
  if (run * kFanIn < kLength) {
    workspace[pass % 2 * elements + start + (merged_start + place) * kInner] = (int)position;
  } else {
    result_of(buffers)[(element / kInner / kLength * kCount + place) * kInner + element % kInner] = position;
  }
}
