// The saved state of an iterator. docs/data.md has the format.

#pragma once

#include "runtime/base/Element.h"

namespace graphjit::runtime {

/// Saves or loads, so that one function of a cursor does both. Each method throws `Refusal`.
class Archive {
public:
  struct Refusal {
    std::string message;
  };

  /// For saving.
  Archive() = default;
  /// For loading. `state` must outlive the archive.
  explicit Archive(absl::string_view state);
  bool is_loading() const { return loading; }
  /// All that has been saved.
  std::string finish() const;

  template <typename T>
    requires std::is_integral_v<T>
  void number(T &value) {
    auto bits = static_cast<int64_t>(value);
    bytes(reinterpret_cast<char *>(&bits), sizeof bits);
    value = static_cast<T>(bits);
  }
  /// A number from 0 to `limit`. By default, one that can go on counting without an overflow.
  void count(int64_t &value, int64_t limit = INT64_MAX / 2);
  void text(std::string &value);
  void item(Item &item, const ElementType &type);

  /// A container grows as it is loaded, so a wrong size costs no memory.
  void each(auto &container, const auto &archive_one) {
    int64_t size = std::ssize(container);
    count(size);
    for (int64_t i = 0; i < size; ++i)
      archive_one(i < std::ssize(container) ? container[i] : container.emplace_back());
  }
  void items(auto &container, const ElementType &type) {
    each(container, [&](Item &one) { item(one, type); });
  }

  /// For what holds of any real position. A checksum does not stop a state that is made up.
  static void require(bool holds);

private:
  void bytes(char *data, int64_t size);
  void array(Array &array, const ArrayType &type);
  /// No valid count is larger.
  int64_t room() const { return loading ? std::ssize(unread) : INT64_MAX; }

  bool loading = false;
  std::string saved;
  absl::string_view unread;
};

} // namespace graphjit::runtime
