#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace sim {

/// Which of a plan's distinct meshes share a device, as a bit mask for each. Mesh 0 has no devices.
class Overlaps {
 public:
  static constexpr int kNoMesh = 0;

  /// Forgets all but mesh 0, and makes room for `meshes` more. Storage is reused.
  void reset(int meshes) {
    words_ = meshes / kWordBits + 1;
    masks_.assign(static_cast<std::size_t>(meshes + 1) * words_, 0);
    size_ = 1;
  }
  int size() const { return size_; }
  int add_mesh() {
    connect(size_, size_);
    return size_++;
  }
  void connect(int a, int b) {
    masks_[a * words_ + b / kWordBits] |= std::uint64_t{1} << (b % kWordBits);
    masks_[b * words_ + a / kWordBits] |= std::uint64_t{1} << (a % kWordBits);
  }

  /// Calls `visit(mesh)` once for each mesh that overlaps `a` or `b`.
  template <class Visit>
  void for_each_overlapping(int a, int b, Visit visit) const {
    for (int word = 0; word < words_; ++word) {
      for (std::uint64_t bits = masks_[a * words_ + word] | masks_[b * words_ + word]; bits != 0;
           bits &= bits - 1) {
        visit(word * kWordBits + std::countr_zero(bits));
      }
    }
  }

 private:
  static constexpr int kWordBits = 64;

  std::vector<std::uint64_t> masks_{0};
  int words_ = 1;
  int size_ = 1;
};

}  // namespace sim
