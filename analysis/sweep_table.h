// The rows of a sweep, and its two file formats, as docs/studies.md describes them.
#pragma once

#include <string>
#include <vector>

namespace sim {

inline constexpr int kSweepVersion = 1;
inline constexpr std::string_view kSweepFormat = "sim-sweep";
/// The first column after the varied paths.
inline constexpr std::string_view kFirstResultColumn = "fits";

/// Cells are text. That of a figure which a point does not have is empty.
struct SweepTable {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
};

std::string sweep_csv(const SweepTable& table);
std::string sweep_hdf5(const SweepTable& table);

// Both throw BadValue, in words that follow the file's name.
bool is_sweep_hdf5(std::string_view bytes);
SweepTable read_sweep_hdf5(std::string_view bytes);
/// `text` has \n at its line ends.
SweepTable read_sweep_csv(std::string_view text);

}  // namespace sim
