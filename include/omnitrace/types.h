/* Programs written for omnitrace include this. */
#include "user.h"
