// Assertions that one of our declarations, in the namespace `ours`, agrees with ROCm's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#define SAME_SIZE(type) \
  static_assert(sizeof(::type) == sizeof(ours::type) && alignof(::type) == alignof(ours::type))
#define SAME_FIELD(type, field)                                           \
  static_assert(offsetof(::type, field) == offsetof(ours::type, field) && \
                sizeof(std::declval<::type>().field) == sizeof(std::declval<ours::type>().field))
#define SAME_VALUE(name) static_assert(uint32_t{::name} == uint32_t{ours::name})
