// Writes the driver's nodes to a folder, in the layout of /sys/class/kfd/kfd/topology.
#include <hsakmt/hsakmt.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace {

namespace fs = std::filesystem;

std::ofstream create(const fs::path& path) {
  fs::create_directories(path.parent_path());
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path);
  return file;
}

void write_properties(const fs::path& folder,
                      std::initializer_list<std::pair<const char*, uint64_t>> properties) {
  std::ofstream file = create(folder / "properties");
  for (const auto& [name, value] : properties) file << name << ' ' << value << '\n';
  file.close();
}

// KFD lists a node's real memory only. The thunk adds the other banks itself.
void write_memory(const fs::path& folder, unsigned node) {
  HsaMemoryProperties bank;
  hsaKmtGetNodeMemoryProperties(node, 1, &bank);
  write_properties(folder / "0", {{"heap_type", bank.HeapType},
                                  {"size_in_bytes", bank.SizeInBytes},
                                  {"flags", bank.Flags.MemoryProperty},
                                  {"width", bank.Width},
                                  {"mem_clk_max", bank.MemoryClockMax}});
}

void write_caches(const fs::path& folder, unsigned node, const HsaNodeProperties& p) {
  std::vector<HsaCacheProperties> caches(p.NumCaches);
  hsaKmtGetNodeCacheProperties(node, p.FComputeIdLo, caches.size(), caches.data());
  for (size_t i = 0; i < caches.size(); ++i) {
    const HsaCacheProperties& cache = caches[i];
    write_properties(folder / std::to_string(i), {{"processor_id_low", cache.ProcessorIdLow},
                                                  {"level", cache.CacheLevel},
                                                  {"size", cache.CacheSize},
                                                  {"cache_line_size", cache.CacheLineSize},
                                                  {"cache_lines_per_tag", cache.CacheLinesPerTag},
                                                  {"association", cache.CacheAssociativity},
                                                  {"latency", cache.CacheLatency},
                                                  {"type", cache.CacheType.Value}});
  }
}

void write_links(const fs::path& folder, unsigned node, const HsaNodeProperties& p) {
  std::vector<HsaIoLinkProperties> links(p.NumIOLinks);
  hsaKmtGetNodeIoLinkProperties(node, links.size(), links.data());
  for (size_t i = 0; i < links.size(); ++i) {
    const HsaIoLinkProperties& link = links[i];
    write_properties(folder / std::to_string(i),
                     {{"type", link.IoLinkType},
                      {"version_major", link.VersionMajor},
                      {"version_minor", link.VersionMinor},
                      {"node_from", link.NodeFrom},
                      {"node_to", link.NodeTo},
                      {"weight", link.Weight},
                      {"min_latency", link.MinimumLatency},
                      {"max_latency", link.MaximumLatency},
                      {"min_bandwidth", link.MinimumBandwidth},
                      {"max_bandwidth", link.MaximumBandwidth},
                      {"recommended_transfer_size", link.RecTransferSize},
                      {"flags", link.Flags.LinkProperty}});
  }
}

void write_node(const fs::path& folder, unsigned node) {
  HsaNodeProperties p;
  hsaKmtGetNodeProperties(node, &p);
  const auto& engine = p.EngineId.ui32;
  create(folder / "name") << (p.KFDGpuID ? "virtual" : "") << std::endl;
  create(folder / "gpu_id") << p.KFDGpuID << std::endl;
  write_properties(
      folder, {{"cpu_cores_count", p.NumCPUCores},
               {"simd_count", p.NumFComputeCores},
               {"mem_banks_count", 1},
               {"caches_count", p.NumCaches},
               {"io_links_count", p.NumIOLinks},
               {"cpu_core_id_base", p.CComputeIdLo},
               {"simd_id_base", p.FComputeIdLo},
               {"max_waves_per_simd", p.MaxWavesPerSIMD},
               {"lds_size_in_kb", p.LDSSizeInKB},
               {"gds_size_in_kb", p.GDSSizeInKB},
               {"num_gws", p.NumGws},
               {"wave_front_size", p.WaveFrontSize},
               {"array_count", p.NumShaderBanks * p.NumArrays},
               {"simd_arrays_per_engine", p.NumArrays},
               {"cu_per_simd_array", p.NumCUPerArray},
               {"simd_per_cu", p.NumSIMDPerCU},
               {"max_slots_scratch_cu", p.MaxSlotsScratchCU},
               {"gfx_target_version", engine.Major * 10000 + engine.Minor * 100 + engine.Stepping},
               {"vendor_id", p.VendorId},
               {"device_id", p.DeviceId},
               {"location_id", p.LocationId},
               {"domain", p.Domain},
               {"drm_render_minor", p.DrmRenderMinor},
               {"hive_id", p.HiveID},
               {"num_sdma_engines", p.NumSdmaEngines},
               {"num_sdma_xgmi_engines", p.NumSdmaXgmiEngines},
               {"num_sdma_queues_per_engine", p.NumSdmaQueuesPerEngine},
               {"num_cp_queues", p.NumCpQueues},
               {"max_engine_clk_fcompute", p.MaxEngineClockMhzFCompute},
               {"local_mem_size", p.LocalMemSize},
               {"fw_version", engine.uCode},
               {"capability", p.Capability.Value},
               {"sdma_fw_version", p.uCodeEngineVersions.Value},
               {"unique_id", p.UniqueID},
               {"num_xcc", p.KFDGpuID ? p.NumXcc : 1},
               {"max_engine_clk_ccompute", p.MaxEngineClockMhzCCompute}});
  write_memory(folder / "mem_banks", node);
  write_caches(folder / "caches", node, p);
  write_links(folder / "io_links", node, p);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s FOLDER\n", argv[0]);
    return 2;
  }
  HsaSystemProperties system;
  hsaKmtAcquireSystemProperties(&system);

  // The folder is renamed into place, so that a test running in parallel never reads half of it.
  const fs::path partial = std::string(argv[1]) + "." + std::to_string(getpid());
  for (unsigned node = 0; node < system.NumNodes; ++node)
    write_node(partial / "nodes" / std::to_string(node), node);
  std::error_code error;
  fs::rename(partial, argv[1], error);
  fs::remove_all(partial);
  if (fs::exists(fs::path(argv[1]) / "nodes")) return 0;
  fprintf(stderr, "%s: %s\n", argv[1], error.message().c_str());
  return 1;
}
