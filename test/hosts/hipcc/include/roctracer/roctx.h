// As much of roctx as the manual's programs use.
#pragma once

extern "C" {
int roctxRangePushA(const char* message);
int roctxRangePop();
}
