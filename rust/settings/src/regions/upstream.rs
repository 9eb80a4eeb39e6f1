//! Names that omnitrace and rocprof-sys know, so that they are not reported as typos.
//!
//! Each list is one string, because an array of strings would need a relocation for each item.

use std::ffi::OsStr;

use crate::{Value, suggest};

/// Settings that we do not implement. Each has its default, unless that is a boolean, 0 or empty.
const SETTINGS: &str = "\
    ADD_SECONDARY AINIC_STAT_ENABLED ALLOW_SIGNAL_HANDLER AMD_SMI_DEVICES=all \
    AMD_SMI_METRICS=busy,temp,power,mem_usage BANNER CAUSAL_BACKEND=auto \
    CAUSAL_BINARY_EXCLUDE CAUSAL_BINARY_SCOPE=%MAIN% CAUSAL_DEBUG CAUSAL_DELAY CAUSAL_DURATION \
    CAUSAL_END_TO_END CAUSAL_FILE=experiments CAUSAL_FILE_RESET CAUSAL_FIXED_SPEEDUP \
    CAUSAL_FUNCTION_EXCLUDE CAUSAL_FUNCTION_EXCLUDE_DEFAULTS CAUSAL_FUNCTION_SCOPE \
    CAUSAL_MODE=function CAUSAL_RANDOM_SEED CAUSAL_SCALE_EXPERIMENT_TIME_BY_SPEEDUP \
    CAUSAL_SOURCE_EXCLUDE CAUSAL_SOURCE_SCOPE CAUSAL_SPEEDUP_DIVISIONS CAUSAL_VERBOSE \
    CI_TIMEOUT CI_TIMEOUT_COUNT CI_TIMEOUT_OVERRIDE COLORIZED_LOG COMPONENTS CPU_AFFINITY \
    CPU_FREQ_ENABLED CPU_METRICS=all CRAYPAT CTEST_NOTES CUDA_EVENT_BATCH_SIZE=5 \
    CUPTI_ACTIVITY_KINDS CUPTI_ACTIVITY_LEVEL=1 CUPTI_DEVICE CUPTI_EVENTS CUPTI_METRICS \
    DART_COUNT=1 DART_LABEL DART_OUTPUT DART_TYPE DATABASE_DIR DEBUG_FINALIZE DEBUG_INIT \
    DEBUG_MARK DEBUG_PIDS DEBUG_SAMPLING DEBUG_TIDS DESTRUCTOR_REPORT DIFF_OUTPUT \
    DISABLE_ALL_SIGNALS DL_DEBUG DL_VERBOSE ENABLE_ALL_SIGNALS \
    ERT_ALIGNMENT ERT_BLOCK_SIZE=1024 ERT_GRID_SIZE ERT_MAX_DATA_SIZE ERT_MAX_DATA_SIZE_CPU \
    ERT_MAX_DATA_SIZE_GPU ERT_MIN_WORKING_SIZE ERT_MIN_WORKING_SIZE_CPU=64 \
    ERT_MIN_WORKING_SIZE_GPU ERT_NUM_STREAMS=1 ERT_NUM_THREADS ERT_NUM_THREADS_CPU \
    ERT_NUM_THREADS_GPU=1 ERT_SKIP_OPS FORCE_ROCPROFILER_INIT \
    GLOBAL_COMPONENTS INPUT_EXTENSIONS=json,xml INPUT_PATH INPUT_PREFIX INSTRUCTION_ROOFLINE \
    KOKKOSP_DEEP_COPY KOKKOSP_KERNEL_LOGGER KOKKOSP_NAME_LENGTH_MAX KOKKOSP_PREFIX \
    KOKKOS_COMPONENTS KOKKOS_KERNEL_LOGGER LOG_FILE MAX_THREAD_BOOKMARKS=50 MAX_WIDTH=120 \
    MEMORY_SCIENTIFIC MEMORY_WIDTH=-1 MONOCHROME MPIP_COMPONENTS MPI_FAIL_ON_ERROR \
    MPI_FINALIZE MPI_INIT MPI_MAX_COMM_UPDATES MPI_QUIET MPI_THREAD MPI_THREAD_TYPE \
    NCCLP_COMPONENTS NETWORK_INTERFACE NODE_COUNT NUM_THREADS NUM_THREADS_HINT=1 \
    NVTX_MARKER_DEVICE_SYNC OMPT_COMPONENTS PAPI_ATTACH PAPI_EVENTS PAPI_FAIL_ON_ERROR \
    PAPI_MULTIPLEXING PAPI_OVERFLOW PAPI_QUIET PAPI_THREADING PERFETTO_COMBINE_TRACES \
    PERFETTO_COMPACT_ROCTRACER_ANNOTATIONS PERFETTO_FILL_POLICY=discard \
    PERFETTO_ROCTRACER_PER_STREAM PLOT_OUTPUT PRINT_ENV PROCESS_SAMPLING_DELAY \
    PROCESS_SAMPLING_DURATION=-1 PROCESS_SAMPLING_FREQ PROFILER_COMPONENTS PYTHON_EXE \
    RCCLP_COMM_DATA RCCLP_PERMIT_LIST RCCLP_REJECT_LIST \
    ROCM_DOMAINS=hip_runtime_api,marker_api,kernel_dispatch,memory_copy,scratch_memory \
    ROCM_EVENTS ROCM_GROUP_BY_QUEUE ROCM_SMI_DEVICES=all \
    ROCM_SMI_METRICS=busy,temp,power,mem_usage ROCP_METRICS_FORCE_VALID \
    ROCTRACER_DISCARD_BARRIERS ROCTRACER_DISCARD_INVALID \
    ROCTRACER_HIP_API_BACKTRACE ROOFLINE_EVENTS_CPU ROOFLINE_EVENTS_GPU \
    ROOFLINE_MODE=op ROOFLINE_MODE_CPU=op ROOFLINE_MODE_GPU ROOFLINE_TYPE_LABELS \
    ROOFLINE_TYPE_LABELS_CPU ROOFLINE_TYPE_LABELS_GPU SAMPLING_AINICS \
    SAMPLING_ALLOCATOR_SIZE=8 SAMPLING_CPUS SAMPLING_CPUTIME SAMPLING_CPUTIME_DELAY=-1 \
    SAMPLING_CPUTIME_FREQ=-1 SAMPLING_CPUTIME_SIGNAL=27 SAMPLING_CPUTIME_TIDS \
    SAMPLING_DURATION SAMPLING_GPUS=all SAMPLING_INCLUDE_INLINES SAMPLING_KEEP_DYNINST_SUFFIX \
    SAMPLING_KEEP_INTERNAL SAMPLING_OVERFLOW \
    SAMPLING_OVERFLOW_EVENT=perf::PERF_COUNT_HW_CACHE_REFERENCES SAMPLING_OVERFLOW_FREQ=-1 \
    SAMPLING_OVERFLOW_SIGNAL=35 SAMPLING_OVERFLOW_TIDS SAMPLING_REALTIME \
    SAMPLING_REALTIME_DELAY=-1 SAMPLING_REALTIME_FREQ=-1 SAMPLING_REALTIME_OFFSET \
    SAMPLING_REALTIME_SIGNAL=34 SAMPLING_REALTIME_TIDS SAMPLING_TIDS SCIENTIFIC \
    SELECTED_REGIONS SEPARATOR_FREQ SUPPRESS_PARSING TARGET_PID \
    THROTTLE_COUNT=10000 THROTTLE_VALUE=10000 TIMING_SCIENTIFIC TIMING_WIDTH=-1 TMPDIR=/tmp \
    TRACE_COMPONENTS TRACE_LEGACY TRACE_PERIODS \
    TRACE_PERIOD_CLOCK_ID=CLOCK_REALTIME TRACE_THREAD_BARRIERS TRACE_THREAD_JOIN \
    TRACE_THREAD_LOCKS TRACE_THREAD_RW_LOCKS TRACE_THREAD_SPIN_LOCKS UPCXX_FINALIZE UPCXX_INIT \
    USE_AINIC USE_AMD_SMI USE_CAUSAL USE_CODE_COVERAGE USE_KOKKOSP USE_OMPT \
    USE_PROCESS_SAMPLING USE_RCCLP USE_ROCM_SMI USE_ROCPD USE_ROCPROFILER \
    USE_ROCTRACER_CLOCK_SKEW USE_ROCTX USE_SHMEM USE_THREAD_SAMPLING \
    USE_UCX WIDTH=-1";

/// Variables that upstream's launchers set internally.
const INTERNAL_VARIABLES: &str = "\
    COMMAND_LINE DEBUG_AVAIL DEFAULT_MIN_INSTRUCTIONS DL_LIBRARY IGNORE_DYNINST_TRAMPOLINE \
    INIT_TOOLING INSTRUMENT_MODE LAUNCHER LIBRARY PATH PRELOAD ROCM_PATH ROCTRACER_IS_INIT \
    ROOT_PROCESS SCRIPT_DIR SCRIPT_PATH USER_LIBRARY USE_MPI VERBOSE_AVAIL VERBOSE_INSTRUMENT";

const CATEGORIES: &str = "\
    amd_smi amd_smi_gfx_busy amd_smi_jpeg_activity amd_smi_memory_usage amd_smi_mm_busy \
    amd_smi_power amd_smi_temp amd_smi_umc_busy amd_smi_vcn_activity causal comm_data cpu_freq \
    device_hip device_hsa host kernel_hardware_counter kokkos mpi numa omnitrace ompt \
    overflow_sampling process_context_switch process_kernel_mode_time process_page \
    process_page_fault process_peak process_sampling process_user_mode_time process_virt \
    pthread python rocm rocm_counter_collection rocm_hip rocm_hip_api rocm_hip_stream rocm_hsa \
    rocm_hsa_api rocm_kernel_dispatch rocm_marker_api rocm_memory_copy rocm_page_migration \
    rocm_rccl rocm_rccl_api rocm_rocdecode_api rocm_rocjpeg_api rocm_roctx rocm_scratch_memory \
    rocm_smi rocm_smi_busy rocm_smi_memory_usage rocm_smi_power rocm_smi_temp rocprofiler \
    rocprofsys roctracer thread_context_switch thread_cpu_time thread_hardware_counter \
    thread_page_fault thread_peak_memory thread_wall_time timer_sampling user vaapi";

fn settings() -> impl Iterator<Item = (&'static str, &'static str)> {
    SETTINGS.split(' ').map(|entry| entry.split_once('=').unwrap_or((entry, "")))
}

/// The names of the settings that we do not implement.
pub fn names() -> impl Iterator<Item = &'static str> {
    settings().map(|(name, _)| name)
}

/// The default of a setting that we do not implement; `None` for any other name.
pub fn default_of(name: &str) -> Option<&'static str> {
    // rocprof-sys makes three of these for each tracing domain of the ROCm that it finds.
    let is_generated = name.starts_with("ROCM_") && name.contains("_OPERATIONS");
    settings().find(|known| known.0 == name).map(|known| known.1).or(is_generated.then_some(""))
}

/// Whether `value` enables something, given the setting's default.
pub fn is_enabled(value: &OsStr, default: &str) -> bool {
    let words = |text: &OsStr| Vec::<String>::parse(&text.to_ascii_lowercase());
    let number = |text: &OsStr| text.to_str()?.trim().parse::<f64>().ok();
    let is_same = |other: &str| {
        let other = OsStr::new(other);
        words(value) == words(other) || number(value).is_some_and(|n| number(other) == Some(n))
    };
    bool::parse(value) != Some(false) && !["", "none", "0", default].into_iter().any(is_same)
}

/// Whether upstream's launchers, and not users, set a variable of this name.
pub fn is_internal(name: &str) -> bool {
    name.starts_with("REGEX_") || INTERNAL_VARIABLES.split(' ').any(|known| known == name)
}

/// The category that `name` is a typo of. Any other name may be a category of the program's.
pub fn misspelt_category(name: &str) -> Option<&'static str> {
    suggest::close_match(name, CATEGORIES.split(' '))
        .filter(|suggestion| !suggestion.eq_ignore_ascii_case(name))
}
