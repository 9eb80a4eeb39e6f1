/* rocprof-sys's user API. Link with -lrocprof-sys-user. */
#pragma once

#define ROCPROF_NAME(name) rocprofsys_##name
#define ROCPROF_CONSTANT(name) ROCPROFSYS_##name
#include "../rocprof-tool/regions_user_api.h"

#define ROCPROFSYS_USER_CALLBACKS_INIT \
  { NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL }
