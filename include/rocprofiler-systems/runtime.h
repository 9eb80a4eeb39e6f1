/* The functions of rocprof-sys's runtime. Link with -lrocprof-sys-user. */
#pragma once

#include "user.h"

#define ROCPROF_NAME(name) rocprofsys_##name
#include "../rocprof-tool/regions_runtime_api.h"
