#include "records.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <random>
#include <stdexcept>

Record::Record(uint32_t domain, uint32_t op, std::optional<std::string> text)
    : text(std::move(text)) {
  memset(&header, 0, sizeof header);
  memset(data, 0, sizeof data);
  header.domain = domain;
  header.op = op;
  if (domain == ACTIVITY_DOMAIN_HIP_OPS) {
    header.kind = op;
    header.device_id = 2;
    header.queue_id = 3;
  } else {
    header.process_id = 41234;
    header.thread_id = 41240;
  }
}

bool Record::is_activity() const {
  return header.domain == ACTIVITY_DOMAIN_HIP_OPS || header.domain == ACTIVITY_DOMAIN_HSA_OPS;
}

namespace {

using Random = std::mt19937_64;

// Sixty kernels, from a plain name to the templates of a linear algebra library.
std::string kernel(Random& random) {
  const std::string n = std::to_string(100 + random() % 20);
  const std::string names[] = {
      "_Z8scale" + n + "Pfi",
      "_Z13mul_mat_vec_qIL9ggml_type12ELi" + n + "EEvPKvS2_Pfiiii",
      "_ZN6linalg6detail11tiled_sweepINS_6matrixIdLi" + n + "EEENS_4plusIdEELb1EEEvT_T0_PKdPdm",
  };
  return names[random() % 3];
}

// Sets each word of a call's arguments.
template <class Data, class Word>
Record filled(uint32_t domain, uint32_t op, Word word) {
  Record record(domain, op);
  auto& args = record.as<Data>().args;
  for (size_t at = 0; at + 8 <= sizeof args; at += 8) {
    const uint64_t value = word();
    memcpy(reinterpret_cast<char*>(&args) + at, &value, 8);
  }
  return record;
}

template <class T>
void point(T*& pointer, Random& random) {
  pointer = reinterpret_cast<T*>(0x7f3a00000000 + random() % (1 << 24) * 16);
}

// Arguments of the sizes that programs pass.
Record typical_call(uint32_t op, Random& random) {
  Record record(ACTIVITY_DOMAIN_HIP_API, op);
  auto& args = record.as<hip_api_data_t>().args;
  const dim3 grid{static_cast<uint32_t>(1 + random() % 4096), 1, 1}, block{256, 1, 1};
  if (auto& a = args.__hipPushCallConfiguration; op == HIP_API_ID___hipPushCallConfiguration) {
    a.gridDim = grid, a.blockDim = block, point(a.stream, random);
  } else if (auto& a = args.__hipPopCallConfiguration; op == HIP_API_ID___hipPopCallConfiguration) {
    point(a.gridDim, random), point(a.blockDim, random), point(a.sharedMem, random);
    point(a.stream, random), point(a.stream__val, random);
    a.gridDim__val = grid, a.blockDim__val = block;
  } else if (auto& a = args.hipLaunchKernel; op == HIP_API_ID_hipLaunchKernel) {
    point(a.function_address, random), point(a.args, random), point(a.args__val, random);
    a.numBlocks = grid, a.dimBlocks = block, point(a.stream, random);
    record.text = kernel(random);
  } else if (auto& a = args.hipExtModuleLaunchKernel; op == HIP_API_ID_hipExtModuleLaunchKernel) {
    point(a.f, random), point(a.hStream, random), point(a.extra, random);
    a.globalWorkSizeX = grid.x * block.x, a.localWorkSizeX = block.x;
    record.text = "Cijk_Alik_Bljk_HB_MT32x32x8_SN_AMAS3_BL1_BS1_EPS1_GLVWA2_GLVWB2_GRVW2_GSU1_WGM1";
  } else if (auto& a = args.hipMemcpyAsync; op == HIP_API_ID_hipMemcpyAsync) {
    point(a.dst, random), point(a.src, random), point(a.stream, random), a.sizeBytes = grid.x * 64;
  } else if (op == HIP_API_ID_hipGetDevice) {
    point(args.hipGetDevice.deviceId, random);
  } else if (op == HIP_API_ID_hipGetDevicePropertiesR0600) {
    point(args.hipGetDevicePropertiesR0600.prop, random);
  } else if (op == HIP_API_ID_hipStreamSynchronize) {
    point(args.hipStreamSynchronize.stream, random);
  } else if (op == HIP_API_ID_hipGraphLaunch) {
    point(args.hipGraphLaunch.graphExec, random), point(args.hipGraphLaunch.stream, random);
  }
  return record;
}

void add_typical_calls(std::vector<Record>& records, Random& random) {
  // The counts are per thousand calls in a trace of llama.cpp.
  const std::pair<uint32_t, int> shares[] = {
      {HIP_API_ID_hipGetDevice, 266},
      {HIP_API_ID___hipPushCallConfiguration, 144},
      {HIP_API_ID___hipPopCallConfiguration, 144},
      {HIP_API_ID_hipLaunchKernel, 144},
      {HIP_API_ID_hipGetLastError, 118},
      {HIP_API_ID_hipMemcpyAsync, 70},
      {HIP_API_ID_hipGetDevicePropertiesR0600, 36},
      {HIP_API_ID_hipExtModuleLaunchKernel, 35},
      {HIP_API_ID_hipStreamSynchronize, 35},
      {HIP_API_ID_hipGraphLaunch, 8},
  };
  for (const auto& [op, count] : shares)
    for (int i = 0; i < count; ++i) records.push_back(typical_call(op, random));
  std::shuffle(records.begin(), records.end(), random);
}

// Each call that has a formatter of ours, with null, small, negative and huge arguments.
void add_extreme_calls(std::vector<Record>& records, Random& random) {
  const uint32_t calls[] = {HIP_API_ID___hipPushCallConfiguration,
                            HIP_API_ID___hipPopCallConfiguration,
                            HIP_API_ID_hipLaunchKernel,
                            HIP_API_ID_hipModuleLaunchKernel,
                            HIP_API_ID_hipExtModuleLaunchKernel,
                            HIP_API_ID_hipGraphLaunch,
                            HIP_API_ID_hipGetDevice,
                            HIP_API_ID_hipSetDevice,
                            HIP_API_ID_hipMalloc,
                            HIP_API_ID_hipFree,
                            HIP_API_ID_hipMemcpy,
                            HIP_API_ID_hipMemcpyAsync,
                            HIP_API_ID_hipMemcpyWithStream,
                            HIP_API_ID_hipMemsetAsync,
                            HIP_API_ID_hipEventRecord,
                            HIP_API_ID_hipEventQuery,
                            HIP_API_ID_hipEventSynchronize,
                            HIP_API_ID_hipStreamWaitEvent,
                            HIP_API_ID_hipStreamSynchronize,
                            HIP_API_ID_hipStreamIsCapturing,
                            HIP_API_ID_hipDeviceSynchronize,
                            HIP_API_ID_hipGetLastError,
                            HIP_API_ID_hipPeekAtLastError};
  const auto word = [&] {
    const uint64_t words[] = {0, random() % 10, random(), ~uint64_t{0}};
    return words[random() % 4];
  };
  for (int i = 0; i < 100; ++i)
    for (uint32_t op : calls)
      records.push_back(filled<hip_api_data_t>(ACTIVITY_DOMAIN_HIP_API, op, word));
}

// Every word is the address of a string, since any of them may be read as one.
void add_every_call(std::vector<Record>& records) {
  const auto word = [] { return reinterpret_cast<uintptr_t>("a \"string\"\t\xc3\xa9"); };
  for (uint32_t op = 1; op <= HIP_API_ID_LAST; ++op) {
    Record record = filled<hip_api_data_t>(ACTIVITY_DOMAIN_HIP_API, op, word);
    const char* text = hipApiString(hip_api_id_t(op), &record.as<hip_api_data_t>());
    // Some ids are unused, and the address itself may have a line break among its bytes.
    if (strchr(text, '(') && !strpbrk(text, "\r\n")) records.push_back(record);
    free(const_cast<char*>(text));
  }
  for (uint32_t op = 0; op < HSA_API_ID_DISPATCH; ++op)
    records.push_back(filled<hsa_api_data_t>(ACTIVITY_DOMAIN_HSA_API, op, word));
}

}  // namespace

std::vector<Record>& mix(const std::string& name) {
  static std::map<std::string, std::vector<Record>> made;
  std::vector<Record>& records = made[name];
  if (!records.empty()) return records;
  Random random(1);
  if (name == "hip") add_typical_calls(records, random);
  if (name == "extreme") add_extreme_calls(records, random);
  if (name == "every") add_every_call(records);
  for (uint32_t i = 0; i < 1000; ++i) {
    if (name == "operations" && i % 5 == 4) {
      records.emplace_back(ACTIVITY_DOMAIN_HIP_OPS, HIP_OP_ID_COPY);
    } else if (name == "operations") {
      records.emplace_back(ACTIVITY_DOMAIN_HIP_OPS, HIP_OP_ID_DISPATCH, kernel(random));
    } else if (name == "launches") {
      const uint32_t calls[] = {HIP_API_ID___hipPushCallConfiguration,
                                HIP_API_ID___hipPopCallConfiguration, HIP_API_ID_hipLaunchKernel,
                                HIP_API_ID_hipGetLastError};
      records.push_back(typical_call(calls[i % 4], random));
    } else if (name == "roctx" && i % 2) {
      records.emplace_back(ACTIVITY_DOMAIN_ROCTX, 2);
    } else if (name == "roctx") {
      records.emplace_back(ACTIVITY_DOMAIN_ROCTX, 1, "aten::linear, seq = " + std::to_string(i));
    } else if (name == "hsa") {
      const auto handle = [&] { return 0x7f3a00000000 + random() % 4096 * 128; };
      const uint32_t op = HSA_API_ID_hsa_signal_load_relaxed;
      records.push_back(filled<hsa_api_data_t>(ACTIVITY_DOMAIN_HSA_API, op, handle));
    }
  }
  if (records.empty()) throw std::runtime_error("no mix is named " + name);
  return records;
}
