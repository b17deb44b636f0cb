// The HDF5 C API behind owning handles.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <hdf5.h>

namespace sim::hdf5 {

class Handle {
 public:
  /// Throws std::runtime_error if `id` reports a failure.
  Handle(hid_t id, herr_t (*close)(hid_t));
  Handle(Handle&& other) noexcept;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  Handle& operator=(Handle&&) = delete;
  ~Handle();

  hid_t id() const { return id_; }

 private:
  hid_t id_;
  herr_t (*close_)(hid_t);
};

/// A member of a row: a signed integer, or a double.
struct Column {
  const char* name = nullptr;
  std::size_t offset = 0;
  std::size_t size = 0;
  bool is_real = false;
};

/// The library first tries a name on disk, so this is one that no file can have.
inline constexpr const char* kNameOfNoFile = "/dev/null/in-memory";
/// The properties of a file that lives in memory.
Handle access_in_memory();
Handle row_type(std::size_t row_size, std::span<const Column> columns);

template <class Row, class Integer>
Column column(const char* name, Integer Row::*member) {
  static const Row row{};
  const auto address = [](const auto& object) {
    return static_cast<const char*>(static_cast<const void*>(&object));
  };
  return {name, static_cast<std::size_t>(address(row.*member) - address(row)), sizeof(Integer)};
}

/// Builds a file in memory, where no write can fail half-way. Equal contents give equal bytes.
class FileBuilder {
 public:
  FileBuilder();

  void add_attribute(const char* name, std::string_view value);
  void add_attribute(const char* name, int value);
  void add_group(const char* path);
  void add_text(const char* path, const std::string& text);
  void add_names(const char* path, std::span<const std::string> names);
  template <class Row>
  void add_table(const char* path, const std::vector<Row>& rows, std::span<const Column> columns) {
    add_rows(path, rows.data(), rows.size(), sizeof(Row), columns);
  }

  void add_rows(const char* path, const void* rows, hsize_t count, std::size_t row_size,
                std::span<const Column> columns);

  std::string bytes() const;

 private:
  Handle add_dataset(const char* path, const Handle& type, const Handle& space, const Handle& properties);

  Handle file_;
};

}  // namespace sim::hdf5
