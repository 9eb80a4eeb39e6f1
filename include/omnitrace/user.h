/* omnitrace's user API. Link with -lomnitrace-user. */
#pragma once

#define ROCPROF_NAME(name) omnitrace_##name
#define ROCPROF_CONSTANT(name) OMNITRACE_##name
#include "../rocprof-tool/regions_user_api.h"

#define OMNITRACE_USER_CALLBACKS_INIT \
  { NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL }
