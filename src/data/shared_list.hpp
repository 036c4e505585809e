#pragma once

#include <memory>
#include <mutex>

#include "data/name_index.hpp"

namespace lgm {

/// A list that never changes, so that its copies cost nothing, however long it is.
template <class Item>
class SharedList {
 public:
  using Items = std::vector<Item>;

  // NOLINTBEGIN(google-explicit-constructor): it stands in for its vector.
  SharedList() = default;
  SharedList(Items items) : items_(std::make_shared<const Items>(std::move(items))) {}
  SharedList(std::initializer_list<Item> items) : SharedList(Items(items)) {}
  operator const Items&() const { return all(); }
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] const Items& all() const {
    static const Items kNone;
    return items_ ? *items_ : kNone;
  }
  [[nodiscard]] auto begin() const { return all().begin(); }
  [[nodiscard]] auto end() const { return all().end(); }
  [[nodiscard]] std::size_t size() const { return items_ ? items_->size() : 0; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] const Item& operator[](std::size_t place) const { return (*items_)[place]; }

 private:
  std::shared_ptr<const Items> items_;
};

/// The names of a column's levels. What reading needs of them is found once, for all their copies and all threads.
class LevelNames : public SharedList<std::string> {
 public:
  using SharedList::SharedList;

  /// The place of a name, or NameIndex::kAbsent.
  [[nodiscard]] std::int32_t place_of(std::string_view name) const { return lookup().places.find(name); }
  /// Those that are spelled like a missing value.
  [[nodiscard]] const Strings& like_missing() const { return lookup().like_missing; }

 private:
  struct Lookup {
    std::once_flag is_made;
    NameIndex places;
    Strings like_missing;
  };
  [[nodiscard]] const Lookup& lookup() const;

  std::shared_ptr<Lookup> lookup_ = std::make_shared<Lookup>();
};

}  // namespace lgm
