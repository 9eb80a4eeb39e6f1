// Stands in for comgr's demangler. It logs each name to stderr if STAND_IN_COMGR_LOG is set,
// fails on a name that contains "refused", and raises SIGUSR1 at one that contains "raise".
#include <cxxabi.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

extern "C" {

int amd_comgr_create_data(int, std::string** data) { return *data = new std::string, 0; }

int amd_comgr_release_data(std::string* data) { return delete data, 0; }

int amd_comgr_set_data(std::string* data, size_t size, const char* bytes) {
  return size ? (data->assign(bytes, size), 0) : 2;
}

int amd_comgr_get_data(std::string* data, size_t* size, char* bytes) {
  return bytes ? data->copy(bytes, *size) : *size = data->size(), 0;
}

int amd_comgr_demangle_symbol_name(std::string* mangled, std::string** demangled) {
  if (getenv("STAND_IN_COMGR_LOG")) fprintf(stderr, "comgr: %s\n", mangled->c_str());
  if (mangled->find("refused") != std::string::npos) return 1;
  if (mangled->find("raise") != std::string::npos) raise(SIGUSR1);
  const bool is_mangled = mangled->rfind("_Z", 0) == 0;
  char* text =
      is_mangled ? abi::__cxa_demangle(mangled->c_str(), nullptr, nullptr, nullptr) : nullptr;
  *demangled = new std::string(text ? text : *mangled);
  free(text);
  return 0;
}
}
