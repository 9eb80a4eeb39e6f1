// Holds the headers to the layouts that rust/regions/src/ffi expects.

#include "rocprof-tool/regions.h"
#include "rocprofiler-systems/user.h"

static_assert(sizeof(omnitrace_annotation_t) == 3 * sizeof(void*));
static_assert(sizeof(rocprofsys_annotation_t) == sizeof(omnitrace_annotation_t));
static_assert(sizeof(omnitrace_user_callbacks_t) == 10 * sizeof(void*));
static_assert(offsetof(omnitrace_user_callbacks_t, progress) == 6 * sizeof(void*));
static_assert(sizeof(omnitrace_category_t) == sizeof(int));
static_assert(sizeof(rocprof_regions_counts_t) == 3 * sizeof(uint64_t));
