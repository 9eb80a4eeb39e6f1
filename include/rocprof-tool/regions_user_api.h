/* The user API, once for each prefix. Include <omnitrace/user.h> or <rocprofiler-systems/user.h>.
 *
 * ROCPROF_NAME(x) is omnitrace_x or rocprofsys_x. ROCPROF_CONSTANT(X) is the same in capitals. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* AMD's higher numbers differ between releases. Number N is recorded as "category_N". */
typedef enum ROCPROF_CONSTANT(CATEGORIES) {
  ROCPROF_CONSTANT(CATEGORY_NONE) = 0,
  ROCPROF_CONSTANT(CATEGORY_PYTHON) = 1,
  ROCPROF_CONSTANT(CATEGORY_USER) = 2,
  ROCPROF_CONSTANT(CATEGORY_HOST) = 3,
  ROCPROF_CONSTANT(CATEGORY_LAST) = 256
} ROCPROF_NAME(category_t);

typedef enum ROCPROF_CONSTANT(ANNOTATION_TYPE) {
  ROCPROF_CONSTANT(VALUE_NONE) = 0,
  ROCPROF_CONSTANT(VALUE_CSTR) = 1,
  ROCPROF_CONSTANT(STRING) = 1,
  ROCPROF_CONSTANT(VALUE_SIZE_T) = 2,
  ROCPROF_CONSTANT(SIZE_T) = 2,
  ROCPROF_CONSTANT(VALUE_INT64) = 3,
  ROCPROF_CONSTANT(INT64) = 3,
  ROCPROF_CONSTANT(I64) = 3,
  ROCPROF_CONSTANT(VALUE_UINT64) = 4,
  ROCPROF_CONSTANT(UINT64) = 4,
  ROCPROF_CONSTANT(U64) = 4,
  ROCPROF_CONSTANT(VALUE_FLOAT64) = 5,
  ROCPROF_CONSTANT(FLOAT64) = 5,
  ROCPROF_CONSTANT(FP64) = 5,
  ROCPROF_CONSTANT(VALUE_VOID_P) = 6,
  ROCPROF_CONSTANT(VOID_P) = 6,
  ROCPROF_CONSTANT(PTR) = 6,
  ROCPROF_CONSTANT(VALUE_INT32) = 7,
  ROCPROF_CONSTANT(INT32) = 7,
  ROCPROF_CONSTANT(I32) = 7,
  ROCPROF_CONSTANT(VALUE_UINT32) = 8,
  ROCPROF_CONSTANT(UINT32) = 8,
  ROCPROF_CONSTANT(U32) = 8,
  ROCPROF_CONSTANT(VALUE_FLOAT32) = 9,
  ROCPROF_CONSTANT(FLOAT32) = 9,
  ROCPROF_CONSTANT(FP32) = 9,
  ROCPROF_CONSTANT(VALUE_INT16) = 10,
  ROCPROF_CONSTANT(INT16) = 10,
  ROCPROF_CONSTANT(I16) = 10,
  ROCPROF_CONSTANT(VALUE_UINT16) = 11,
  ROCPROF_CONSTANT(UINT16) = 11,
  ROCPROF_CONSTANT(U16) = 11,
  ROCPROF_CONSTANT(VALUE_LAST) = 12
} ROCPROF_NAME(annotation_type_t);

/* `value` is the string or the pointer itself, and for other types points to the number. An
 * annotation with a null name or value is skipped. */
typedef struct ROCPROF_NAME(annotation) {
  const char* name;
  uintptr_t type;
  void* value;
} ROCPROF_NAME(annotation_t);

typedef enum ROCPROF_CONSTANT(USER_ERROR) {
  ROCPROF_CONSTANT(USER_SUCCESS) = 0,
  ROCPROF_CONSTANT(USER_ERROR_NO_BINDING) = 1,       /* The table's entry is null. */
  ROCPROF_CONSTANT(USER_ERROR_BAD_VALUE) = 2,        /* The name is null. */
  ROCPROF_CONSTANT(USER_ERROR_INVALID_CATEGORY) = 3, /* There is no such mode. */
  ROCPROF_CONSTANT(USER_ERROR_INTERNAL) = 4,         /* The table's entry failed. */
  ROCPROF_CONSTANT(USER_ERROR_LAST) = 5
} ROCPROF_NAME(user_error_t);

const char* ROCPROF_NAME(user_error_string)(int status);

/* Names are copied. A pop closes the calling thread's newest open region of that name. */
int ROCPROF_NAME(user_push_region)(const char* name);
int ROCPROF_NAME(user_pop_region)(const char* name);
int ROCPROF_NAME(user_push_annotated_region)(const char* name, ROCPROF_NAME(annotation_t) *,
                                             size_t);
int ROCPROF_NAME(user_pop_annotated_region)(const char* name, ROCPROF_NAME(annotation_t) *, size_t);

/* These mark the present moment in the trace. */
int ROCPROF_NAME(user_progress)(const char* name);
int ROCPROF_NAME(user_annotated_progress)(const char* name, ROCPROF_NAME(annotation_t) *, size_t);

/* These enable and disable the pushes of runtime.h, but not those above, on the calling thread.
 * The first two also set the default for threads that have not called one of these yet. */
int ROCPROF_NAME(user_start_trace)(void);
int ROCPROF_NAME(user_stop_trace)(void);
int ROCPROF_NAME(user_start_thread_trace)(void);
int ROCPROF_NAME(user_stop_thread_trace)(void);

typedef int (*ROCPROF_NAME(trace_func_t))(void);
typedef int (*ROCPROF_NAME(region_func_t))(const char*);
typedef int (*ROCPROF_NAME(annotated_region_func_t))(const char*, ROCPROF_NAME(annotation_t) *,
                                                     size_t);

/* What each of the functions above calls. */
typedef struct ROCPROF_NAME(user_callbacks) {
  ROCPROF_NAME(trace_func_t) start_trace, stop_trace, start_thread_trace, stop_thread_trace;
  ROCPROF_NAME(region_func_t) push_region, pop_region, progress;
  ROCPROF_NAME(annotated_region_func_t) push_annotated_region, pop_annotated_region;
  ROCPROF_NAME(annotated_region_func_t) annotated_progress;
} ROCPROF_NAME(user_callbacks_t);

typedef enum ROCPROF_CONSTANT(USER_CONFIGURE_MODE) {
  ROCPROF_CONSTANT(USER_UNION_CONFIG) = 0,     /* Take the entries that are not null. */
  ROCPROF_CONSTANT(USER_REPLACE_CONFIG) = 1,   /* Take them all. */
  ROCPROF_CONSTANT(USER_INTERSECT_CONFIG) = 2, /* Make those that differ null. */
  ROCPROF_CONSTANT(USER_CONFIGURE_MODE_LAST) = 3
} ROCPROF_NAME(user_configure_mode_t);

/* Changes the table. `previous`, unless it is null, gets the table as it was. */
int ROCPROF_NAME(user_configure)(ROCPROF_NAME(user_configure_mode_t) mode,
                                 ROCPROF_NAME(user_callbacks_t) callbacks,
                                 ROCPROF_NAME(user_callbacks_t) * previous);

#ifdef __cplusplus
}
#endif

#undef ROCPROF_NAME
#undef ROCPROF_CONSTANT
