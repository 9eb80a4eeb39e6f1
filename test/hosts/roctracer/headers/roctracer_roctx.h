// A stand-in; see roctracer_plugin.h.
#pragma once

#include <cstdint>

struct roctx_api_data_t {
  struct {
    const char* message;
    uint64_t id;
  } args;
};
