// A scope guard and typed annotations over regions.h, for C++17. Link with -lrocprof-regions.
#pragma once

#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>

#include "regions.h"

namespace rocprof::regions {

// Refers to `value`, which must outlive the push: a temporary in the same expression does.
template <typename T>
rocprof_regions_annotation_t annotation(const char* name, const T& value) {
  auto typed = [name](omnitrace_annotation_type_t type, const void* address) {
    return rocprof_regions_annotation_t{name, uintptr_t(type), const_cast<void*>(address)};
  };
  if constexpr (std::is_same_v<T, std::string>) {
    return typed(OMNITRACE_STRING, value.c_str());
  } else if constexpr (std::is_convertible_v<T, const char*>) {
    return typed(OMNITRACE_STRING, value);
  } else if constexpr (std::is_pointer_v<T>) {
    return typed(OMNITRACE_PTR, value);
  } else if constexpr (std::is_same_v<T, bool>) {
    return typed(OMNITRACE_STRING, value ? "true" : "false");
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return typed(sizeof(T) == 4 ? OMNITRACE_FP32 : OMNITRACE_FP64, &value);
  } else {
    static_assert(std::is_integral_v<T> && sizeof(T) >= 2 && sizeof(T) <= 8,
                  "an annotation is a string, a pointer, a bool, or a number of 16 to 64 bits");
    constexpr bool is_signed = std::is_signed_v<T>;
    if (sizeof(T) == 2) return typed(is_signed ? OMNITRACE_I16 : OMNITRACE_U16, &value);
    if (sizeof(T) == 4) return typed(is_signed ? OMNITRACE_I32 : OMNITRACE_U32, &value);
    return typed(is_signed ? OMNITRACE_I64 : OMNITRACE_U64, &value);
  }
}

inline rocprof_regions_category_t* user() {
  static auto* const category = rocprof_regions_category("user");
  return category;
}

// A region that ends with its scope, on the thread that began it.
class Region {
 public:
  using Annotations = std::initializer_list<rocprof_regions_annotation_t>;

  // `name` must outlive the region, as a literal does.
  explicit Region(const char* name, rocprof_regions_category_t* category = user(),
                  Annotations annotations = {}) {
    push(name, category, annotations);
  }

  explicit Region(std::string name, rocprof_regions_category_t* category = user(),
                  Annotations annotations = {})
      : owned_name_(std::move(name)) {
    push(owned_name_.c_str(), category, annotations);
  }

  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  ~Region() {
    if (category_) rocprof_regions_pop(category_, name_);
  }

 private:
  void push(const char* name, rocprof_regions_category_t* category, Annotations annotations) {
    if (rocprof_regions_is_off(category)) return;
    rocprof_regions_push_at(category, name, ROCPROF_REGIONS_NOW, annotations.begin(),
                            annotations.size());
    name_ = name;
    category_ = category;
  }

  std::string owned_name_;
  const char* name_ = nullptr;
  rocprof_regions_category_t* category_ = nullptr;
};

}  // namespace rocprof::regions
