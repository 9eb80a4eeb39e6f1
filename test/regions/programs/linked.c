/* A program that was built against AMD's library, with none of our headers. */

int rocprofsys_user_push_region(const char* name);
int rocprofsys_user_pop_region(const char* name);

int main(void) { return rocprofsys_user_push_region("work") | rocprofsys_user_pop_region("work"); }
