/* Programs written for rocprof-sys include this. */
#include "user.h"
