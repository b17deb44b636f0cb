#pragma once

#include <optional>

#include "analysis/hdf5/hdf5.h"

namespace sim::hdf5 {

bool has_signature(std::string_view bytes);

/// Reads a file from memory, so that no lock matters. All of it throws BadValue, in words that follow the
/// file's name.
class FileReader {
 public:
  explicit FileReader(std::string_view bytes);

  /// Nothing if the root has no such attribute, or it is of another type.
  std::optional<std::string> text_attribute(const char* name) const;
  std::optional<int> integer_attribute(const char* name) const;
  bool has(const std::string& path) const;
  /// Of a dataset of one text or of many.
  std::vector<std::string> texts(const std::string& path) const;
  std::vector<std::string> column_names(const char* path) const;
  std::size_t count_rows(const char* path) const;

  /// Columns are found by name, and any others are passed over.
  void read_rows(const char* path, void* rows, std::size_t row_size, std::span<const Column> columns) const;
  template <class Row>
  void read_table(const char* path, std::vector<Row>& rows, std::span<const Column> columns) const {
    rows.resize(count_rows(path));
    read_rows(path, rows.data(), sizeof(Row), columns);
  }

 private:
  Handle dataset(const std::string& path) const;

  Handle file_;
  std::size_t size_;
};

}  // namespace sim::hdf5
