// LLVM's C interface, as a version that crashes on s_barrier and disassembles all else as s_nop.

#include <cstdint>
#include <cstring>

extern "C" {

void LLVMInitializeAMDGPUTargetInfo() {}
void LLVMInitializeAMDGPUTargetMC() {}
void LLVMInitializeAMDGPUDisassembler() {}

const void* LLVMCreateDisasmCPU(const char* triple, const char*, void*, int, void*, void*) {
  return triple;
}

size_t LLVMDisasmInstruction(void*, uint8_t* code, uint64_t, uint64_t, char* text, size_t) {
  if (memcmp(code, "\x00\x00\x8a\xbf", 4) == 0) __builtin_trap();
  strcpy(text, "\ts_nop 0");
  return 4;
}
}
