#include "topology/mesh.h"

#include <algorithm>

namespace sim {

Mesh::Mesh(std::vector<DeviceRun> runs) : runs_(std::move(runs)) {
  std::sort(runs_.begin(), runs_.end());
  std::size_t kept = 0;
  for (const DeviceRun run : runs_) {
    if (run.size() <= 0) continue;
    if (kept > 0 && run.first <= runs_[kept - 1].end) {
      runs_[kept - 1].end = std::max(runs_[kept - 1].end, run.end);
    } else {
      runs_[kept++] = run;
    }
  }
  runs_.resize(kept);
  for (const DeviceRun& run : runs_) size_ += run.size();
}

std::vector<int> Mesh::devices() const {
  std::vector<int> all;
  all.reserve(size_);
  for (const DeviceRun& run : runs_) {
    for (int device = run.first; device < run.end; ++device) all.push_back(device);
  }
  return all;
}

Mesh Mesh::slice(int first_rank, int count) const {
  std::vector<DeviceRun> parts;
  int rank = 0;
  for (const DeviceRun& run : runs_) {
    const int from = std::max(first_rank - rank, 0);
    const int to = std::min(first_rank + count - rank, run.size());
    if (from < to) parts.push_back({run.first + from, run.first + to});
    rank += run.size();
  }
  return Mesh(std::move(parts));
}

Mesh Mesh::moved_to(int first_device) const {
  Mesh moved = *this;
  const int shift = first_device - this->first_device();
  for (DeviceRun& run : moved.runs_) run = {run.first + shift, run.end + shift};
  return moved;
}

bool Mesh::overlaps(const Mesh& other, int shift) const {
  for (auto a = runs_.begin(), b = other.runs_.begin(); a != runs_.end() && b != other.runs_.end();) {
    if (std::max(a->first, b->first + shift) < std::min(a->end, b->end + shift)) return true;
    ++(a->end < b->end + shift ? a : b);
  }
  return false;
}

Mesh Mesh::united(const Mesh& other) const {
  std::vector<DeviceRun> both = runs_;
  both.insert(both.end(), other.runs_.begin(), other.runs_.end());
  return Mesh(std::move(both));
}

int Mesh::devices_shared_with(const Mesh& other) const {
  int shared = 0;
  for (auto a = runs_.begin(), b = other.runs_.begin(); a != runs_.end() && b != other.runs_.end();) {
    shared += std::max(0, std::min(a->end, b->end) - std::max(a->first, b->first));
    ++(a->end < b->end ? a : b);
  }
  return shared;
}

std::string Mesh::to_string() const {
  std::string text;
  for (const DeviceRun& run : runs_) {
    if (!text.empty()) text += ',';
    text += std::to_string(run.first);
    if (run.size() > 1) text.append("-").append(std::to_string(run.end - 1));
  }
  return text;
}

}  // namespace sim
