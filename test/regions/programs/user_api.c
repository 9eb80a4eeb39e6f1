/* Annotations, return codes and the callback table. It prints what each call returned. */
#include <stdio.h>

#ifdef ROCPROFSYS
#include <rocprofiler-systems/causal.h>
#include <rocprofiler-systems/types.h>
#define API(name) rocprofsys_##name
#define IS(name) ROCPROFSYS_##name
#else
#include <omnitrace/causal.h>
#include <omnitrace/types.h>
#define API(name) omnitrace_##name
#define IS(name) OMNITRACE_##name
#endif

static API(user_callbacks_t) original;

static int push_with_note(const char* name) {
  API(annotation_t) note = {"hooked", IS(STRING), "yes"};
  return original.push_annotated_region(name, &note, 1);
}

static int fail(const char* name) { return name ? -7 : 0; }

static void annotate(void) {
  size_t size = 2;
  int64_t i64 = -3;
  uint64_t u64 = UINT64_MAX;
  double f64 = 0.5;
  int32_t i32 = -7;
  uint32_t u32 = UINT32_MAX;
  float f32 = 0.25f;
  int16_t i16 = -10;
  uint16_t u16 = UINT16_MAX;
  API(annotation_t)
  all[] = {{"text", IS(STRING), "a\xff"},
           {"size", IS(SIZE_T), &size},
           {"i64", IS(I64), &i64},
           {"u64", IS(U64), &u64},
           {"f64", IS(FP64), &f64},
           {"pointer", IS(PTR), (void*)0x60},
           {"i32", IS(I32), &i32},
           {"u32", IS(U32), &u32},
           {"f32", IS(FP32), &f32},
           {"i16", IS(I16), &i16},
           {"u16", IS(U16), &u16},
           {NULL, IS(I32), &i32},
           {"no value", IS(I32), NULL},
           {"no type", IS(VALUE_NONE), &i32},
           {"odd", 99, &i32}};
  API(user_push_annotated_region)("typed", all, sizeof all / sizeof *all);
  API(user_annotated_progress)("tick", &all[1], 1);
  API(annotation_t) result = {"result", IS(I32), &i32};
  API(user_pop_annotated_region)("typed", &result, 1);
  IS(CAUSAL_BEGIN)("causal") IS(CAUSAL_PROGRESS_NAMED)("named") IS(CAUSAL_END)("causal")
}

static void show(const char* what, int status) {
  printf("%s: %d %s\n", what, status, API(user_error_string)(status));
}

int main(void) {
  annotate();
  show("null name", API(user_push_region)(NULL));

  API(user_callbacks_t) table = IS(USER_CALLBACKS_INIT);
  table.push_region = push_with_note;
  table.progress = fail;
  show("union", API(user_configure)(IS(USER_UNION_CONFIG), table, &original));
  show("hooked push", API(user_push_region)("hooked"));
  show("own pop", API(user_pop_region)("hooked"));
  show("failing hook", API(user_progress)("lost"));
  show("intersect", API(user_configure)(IS(USER_INTERSECT_CONFIG), original, NULL));
  show("push without entry", API(user_push_region)("lost"));
  show("entry kept", API(user_start_thread_trace)());
  show("bad mode", API(user_configure)(IS(USER_CONFIGURE_MODE_LAST), table, NULL));
  show("replace", API(user_configure)(IS(USER_REPLACE_CONFIG), original, NULL));
  show("restored push", API(user_push_region)("restored"));
  API(user_pop_region)("restored");
}
