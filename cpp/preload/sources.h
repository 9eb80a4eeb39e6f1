// The calls with which a program starts and stops collection.
#pragma once

#include "functions.h"

namespace rocprof::preload {

// Follows a start, a stop or a range, and passes it on.
Word handle_source_call(const Call&);

}  // namespace rocprof::preload
