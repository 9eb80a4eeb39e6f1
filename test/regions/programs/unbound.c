/* Stands for AMD's user library with no profiler behind it: every call finds no binding. */

int rocprofsys_user_push_region(const char* name) { return name ? 1 : 2; }
int rocprofsys_user_pop_region(const char* name) { return name ? 1 : 2; }
