/* Regions with categories of your own, explicit times and named tracks. Link with
 * -lrocprof-regions. They go to the same files as those of omnitrace's and rocprof-sys's API.
 *
 * Any thread may call any function, and strings are copied. A status is 0 for success, 2 for a
 * null name, 3 for a null category or track, and 4 for a fault in the library. */
#pragma once

#include "../omnitrace/user.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Categories and tracks stay valid for the life of the process, and in its forked children. */
typedef struct rocprof_regions_category_s rocprof_regions_category_t;
typedef struct rocprof_regions_track_s rocprof_regions_track_t;
typedef omnitrace_annotation_t rocprof_regions_annotation_t;

/* Starts the library, as the first push would. */
void rocprof_regions_init(void);
/* Completes the files, as the exit would. Later pushes and pops are ignored. */
void rocprof_regions_finalize(void);
/* Registers a function that runs at finalisation, while regions can still be pushed and popped. */
int rocprof_regions_on_finalize(void (*finalizer)(void* data), void* data);

/* Sets the calling thread up, as its first push would. Returns its index, which is 0 for the main
 * thread, or -1 if the library is switched off or finalised. */
int64_t rocprof_regions_init_thread(void);
/* Makes each thread call `start` when it is set up, and `stop` as it ends. Either may be null. */
void rocprof_regions_on_thread(void (*start)(uint32_t index, void* data),
                               void (*stop)(uint32_t index, void* data), void* data);

/* The category of this name, which is made if it is new. This takes a lock: keep the result. */
rocprof_regions_category_t* rocprof_regions_category(const char* name);
int rocprof_regions_is_enabled(const rocprof_regions_category_t* category);
/* Enables or disables it on all threads. Regions that are open can still be popped. */
int rocprof_regions_set_enabled(rocprof_regions_category_t* category, int is_enabled);

typedef struct {
  uint64_t pushes;       /* Pushes that opened a region. */
  uint64_t pops;         /* Pops that closed one. */
  uint64_t surplus_pops; /* Pops that matched none. */
} rocprof_regions_counts_t;

/* The counts so far, over all threads and tracks. */
rocprof_regions_counts_t rocprof_regions_counts(const rocprof_regions_category_t* category);

/* The clock of all times: CLOCK_MONOTONIC. */
uint64_t rocprof_regions_now_ns(void);
/* This time stands for the moment of the call. Only regions pushed with it are in the profile. */
#define ROCPROF_REGIONS_NOW UINT64_MAX

/* These act on the calling thread. A pop closes the newest open region of the name. */
int rocprof_regions_push_at(rocprof_regions_category_t* category, const char* name,
                            uint64_t time_ns, const rocprof_regions_annotation_t* annotations,
                            size_t count);
int rocprof_regions_pop_at(rocprof_regions_category_t* category, const char* name, uint64_t time_ns,
                           const rocprof_regions_annotation_t* annotations, size_t count);
/* Marks a moment in the trace. */
int rocprof_regions_mark_at(rocprof_regions_category_t* category, const char* name,
                            uint64_t time_ns, const rocprof_regions_annotation_t* annotations,
                            size_t count);

/* Whether a push or pop would do nothing. It costs one load. */
static inline int rocprof_regions_is_off(const rocprof_regions_category_t* category) {
  return category && !__atomic_load_n((const unsigned char*)category, __ATOMIC_RELAXED);
}

static inline int rocprof_regions_push(rocprof_regions_category_t* category, const char* name) {
  if (rocprof_regions_is_off(category)) return 0;
  return rocprof_regions_push_at(category, name, ROCPROF_REGIONS_NOW, NULL, 0);
}

static inline int rocprof_regions_pop(rocprof_regions_category_t* category, const char* name) {
  if (rocprof_regions_is_off(category)) return 0;
  return rocprof_regions_pop_at(category, name, ROCPROF_REGIONS_NOW, NULL, 0);
}

/* The track that a category and some keys stand for: a row of the trace that belongs to no thread.
 * Its regions are not in the profile, and are recorded even if the category is disabled. */
rocprof_regions_track_t* rocprof_regions_track(rocprof_regions_category_t* category,
                                               const uint64_t* keys, size_t count,
                                               const char* name);
int rocprof_regions_track_push(rocprof_regions_track_t* track, const char* name, uint64_t time_ns,
                               const rocprof_regions_annotation_t* annotations, size_t count);
int rocprof_regions_track_pop(rocprof_regions_track_t* track, const char* name, uint64_t time_ns,
                              const rocprof_regions_annotation_t* annotations, size_t count);

#ifdef __cplusplus
}
#endif
