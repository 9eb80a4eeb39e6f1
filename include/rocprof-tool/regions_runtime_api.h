/* The functions that instrumented programs call, once for each prefix. Include
 * <omnitrace/runtime.h> or <rocprofiler-systems/runtime.h>. */

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Regions in the category "host". */
void ROCPROF_NAME(push_trace)(const char* name);
void ROCPROF_NAME(pop_trace)(const char* name);

/* Regions in the category "user", or in the one given. They return 0, or -1 for a bad argument. */
int ROCPROF_NAME(push_region)(const char* name);
int ROCPROF_NAME(pop_region)(const char* name);
int ROCPROF_NAME(push_category_region)(ROCPROF_NAME(category_t), const char* name,
                                       ROCPROF_NAME(annotation_t) *, size_t);
int ROCPROF_NAME(pop_category_region)(ROCPROF_NAME(category_t), const char* name,
                                      ROCPROF_NAME(annotation_t) *, size_t);

/* Gives a setting that the environment lacks, before the library starts. */
void ROCPROF_NAME(set_env)(const char* name, const char* value);

/* Does nothing: the rank comes from the launcher's variables. */
void ROCPROF_NAME(set_mpi)(bool use, bool attached);

/* Each of these starts the library, as the first push would. `mode` is a value for MODE. */
void ROCPROF_NAME(init)(const char* mode, bool is_rewritten, const char* argv0);
void ROCPROF_NAME(init_library)(void);
void ROCPROF_NAME(init_tooling)(void);

/* Completes the files, as the exit would. Later pushes and pops are ignored. */
void ROCPROF_NAME(finalize)(void);

#ifdef __cplusplus
}
#endif

#undef ROCPROF_NAME
