#include <omnitrace/user.h>

int main() {
  return omnitrace_user_push_region("packaged") + omnitrace_user_pop_region("packaged");
}
