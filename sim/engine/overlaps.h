#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace sim {

/// Which of a plan's distinct meshes share a device, as a bit mask for each. Mesh 0 has no devices.
class Overlaps {
 public:
  static constexpr int kNoMesh = 0;
  /// With no more meshes than this, mesh 0 included, a set of them can be turned into a Selector.
  static constexpr int kFew = 8;
  /// All ones for each mesh of a set.
  using Selector = std::array<std::int64_t, kFew>;

  /// Forgets all but mesh 0, and makes room for `meshes` more. Storage is reused.
  void reset(int meshes) {
    words_ = meshes / kWordBits + 1;
    masks_.assign(static_cast<std::size_t>(meshes + 1) * words_, 0);
    size_ = 1;
  }
  int size() const { return size_; }
  /// `overlaps(known)` says whether the new mesh shares a device with one that was added before.
  template <class OverlapsKnown>
  int add_mesh(OverlapsKnown overlaps) {
    const unsigned mesh = size_++;
    const std::size_t words = words_;
    std::uint64_t* const column = &masks_[mesh / kWordBits];
    const std::uint64_t own_bit = std::uint64_t{1} << (mesh % kWordBits);
    for (unsigned first = 0; first < mesh; first += kWordBits) {
      std::uint64_t word = 0;
      for (unsigned known = std::max(first, 1U); known < std::min(mesh, first + kWordBits); ++known) {
        const std::uint64_t shared = overlaps(static_cast<int>(known)) ? 1 : 0;
        column[known * words] |= own_bit * shared;
        word |= shared << (known % kWordBits);
      }
      masks_[mesh * words + first / kWordBits] = word;
    }
    column[mesh * words] |= own_bit;
    return static_cast<int>(mesh);
  }

  /// The set that overlaps `a` or `b`, if there are few meshes.
  std::uint64_t few_overlapping(int a, int b) const { return masks_[a * words_] | masks_[b * words_]; }
  static const Selector& selector(std::uint64_t meshes) {
    static constexpr auto kSelectors = [] {
      std::array<Selector, 1 << kFew> selectors{};
      for (int set = 0; set < 1 << kFew; ++set) {
        for (int mesh = 0; mesh < kFew; ++mesh) selectors[set][mesh] = -((set >> mesh) & 1);
      }
      return selectors;
    }();
    return kSelectors[meshes];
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
