/* The functions of omnitrace's runtime. Link with -lomnitrace-user. */
#pragma once

#include "user.h"

#define ROCPROF_NAME(name) omnitrace_##name
#include "../rocprof-tool/regions_runtime_api.h"
