//! Kernels grouped by what they do, or by the template that they are instances of.

use std::cmp::Reverse;

use rocprof_model::{Direction, IndexMap, Operation, Run, Work};

use crate::durations::plain_name;
use crate::statistics::sum;
use crate::times::Time;

/// The family of RCCL's kernels, and of others that exchange data between GPUs.
pub const COLLECTIVES: &str = "collectives";
/// The family of the kernels with which HIP copies memory.
pub const COPIES: &str = "copies";
/// The family of the kernels with which HIP fills memory.
pub const FILLS: &str = "fills";

/// The parts of a name, in lower case, that show a family. The first match counts, because a
/// convolution's or an attention's name may also say `gemm`.
const KEYWORDS: [(&str, &[&str]); 7] = [
    (COPIES, &["__amd_rocclr_copy"]),
    (FILLS, &["__amd_rocclr_fill"]),
    (COLLECTIVES, &["nccl", "rccl", "msccl", "cross_device_reduce"]),
    ("attention", &["attn", "attention", "fmha", "flash_fwd", "flash_bwd"]),
    ("convolution", &["conv_", "conv2d", "conv3d", "convolution", "sp3asmconv", "igemm_"]),
    ("GEMM", &["cijk_", "gemm", "gemv", "matmul", "mat_mul", "mul_mat"]),
    ("FFT", &["fft_"]),
];

/// A kernel's name without its return type, template arguments and parameters.
pub fn template_name(name: &str) -> &str {
    let name = plain_name(name);
    if let Some(function) = mangled_function(name) {
        return function;
    }
    let name = name.strip_prefix("void ").unwrap_or(name);
    let is_end = |&(at, bracket): &(usize, &str)| {
        bracket == "<" || !name[at..].starts_with("(anonymous namespace)")
    };
    match name.match_indices(['<', '(']).find(is_end) {
        Some((end @ 1.., _)) => name[..end].trim_end(),
        _ => name,
    }
}

/// The function in a name such as `_ZN7ck_tile6kentryILi1E...`, which its template arguments follow.
fn mangled_function(name: &str) -> Option<&str> {
    let mut rest = name.strip_prefix("_Z")?;
    let is_qualified = rest.starts_with('N');
    let mut last = None;
    while last.is_none() || is_qualified {
        rest = rest.trim_start_matches(['N', 'L']);
        let (length, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let Ok(length) = length.parse() else { break };
        let identifier;
        (identifier, rest) = after.split_at_checked(length)?;
        last = Some(identifier);
    }
    last
}

/// Such as `GEMM`, `attention` or [`COLLECTIVES`], and otherwise the [`template_name`].
pub fn family(name: &str) -> &str {
    let template = template_name(name);
    // Composable Kernel has one entry point, whose template arguments say what it does.
    let telling = if template.ends_with("kentry") { name } else { template }.to_ascii_lowercase();
    let matches = |(_, words): &&(_, &[&str])| words.iter().any(|word| telling.contains(word));
    KEYWORDS.iter().find(matches).map_or(template, |(family, _)| family)
}

/// What a kernel or copy is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// One of the program's own kernels, or of its libraries'.
    Compute,
    /// A collective.
    Communication,
    /// A copy, also one that HIP does with a kernel.
    Copy,
    /// A fill, also one that HIP does with a kernel.
    Fill,
}

/// The purpose that each of a run's names has as a kernel's.
pub struct Purposes(Vec<Purpose>);

impl Purposes {
    /// Looks at the name of each kernel once.
    pub fn of(run: &Run) -> Self {
        let mut is_kernel = run.names.table_of(false);
        for kernel in run.kernel_table().iter().filter(Operation::is_kernel) {
            is_kernel[kernel.name.0 as usize] = true;
        }
        let purpose = |(name, is_kernel): (_, bool)| match is_kernel.then(|| family(name)) {
            Some(COLLECTIVES) => Purpose::Communication,
            Some(COPIES) => Purpose::Copy,
            Some(FILLS) => Purpose::Fill,
            _ => Purpose::Compute,
        };
        Self(run.names.iter().zip(is_kernel).map(purpose).collect())
    }

    /// The purpose of a kernel or a copy.
    #[inline]
    pub fn of_work(&self, operation: &Operation) -> Purpose {
        match operation.work {
            Work::Copy(copy) if copy.direction == Some(Direction::Fill) => Purpose::Fill,
            Work::Copy(_) => Purpose::Copy,
            _ => self.0[operation.name.0 as usize],
        }
    }

    /// Whether it is on the timeline, and a kernel that the program asked for by name.
    #[inline]
    pub fn is_own_kernel(&self, operation: &Operation) -> bool {
        matches!(self.of_work(operation), Purpose::Compute | Purpose::Communication)
            && operation.is_on_timeline()
    }
}

/// All kernels of one family.
#[derive(Clone, Debug, Default)]
pub struct Family<'a> {
    /// As [`family`] gives it.
    pub name: &'a str,
    /// How many different kernels it has.
    pub kernels: u64,
    /// How often they ran.
    pub calls: u64,
    /// `None` if none was timed.
    pub total_ns: Option<u64>,
}

/// The families of these kernels, the greatest total first.
pub fn of_kernels<'a>(kernels: &[Time<'a>]) -> Vec<Family<'a>> {
    let mut families = IndexMap::<_, Family>::default();
    for kernel in kernels {
        let name = family(kernel.name);
        let own = families.entry(name).or_insert(Family { name, ..Family::default() });
        (own.kernels, own.calls) = (own.kernels + 1, sum([own.calls, kernel.calls]));
        own.total_ns = own.total_ns.into_iter().chain(kernel.total_ns).reduce(u64::saturating_add);
    }
    let mut all: Vec<_> = families.into_values().collect();
    all.sort_by_key(|family| Reverse((family.total_ns, family.calls)));
    all
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_give_their_families() {
        for (name, expected) in [
            ("void flux::riemann<double, HLLC>(Field<double>) [clone .kd]", "flux::riemann"),
            ("void at::(anonymous namespace)::each<4>(int)", "at::(anonymous namespace)::each"),
            ("halo_pack(double const*, int)", "halo_pack"),
            ("<barrier packet>", "<barrier packet>"),
            ("_ZL12csrsv_kernelILi1024ELi64EEv21rocsparse_index_base", "csrsv_kernel"),
            ("_ZN7ck_tile6kentryILi1ENS_12Rmsnorm2dFwdEEEv", "kentry"),
            ("_ZN7ck_tile6kentryILi1ENS_13FmhaFwdKernelEEEv", "attention"),
            ("Cijk_Alik_Bljk_BBS_BH_MT64x32x256_MI16x16x16x1.kd", "GEMM"),
            ("void mul_mat_q<(ggml_type)2, 128, false>(char const*)", "GEMM"),
            ("igemm_fwd_gtcx3_nhwc_fp16", "convolution"),
            ("void convert_unary<float, __half>(void const*)", "convert_unary"),
            ("void fill<GemmTraits>(rccl_buffer*)", "fill"),
            ("ncclDevKernel_Generic(ncclDevComm*, unsigned long)", COLLECTIVES),
            ("__amd_rocclr_copyBuffer.kd", COPIES),
        ] {
            assert_eq!(family(name), expected, "{name}");
        }
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(2000))]

        #[test]
        fn a_template_name_is_part_of_any_name(name in "(_Z)?[NL0-3a<(é ]{0,20}") {
            prop_assert!(name.contains(template_name(&name)));
        }
    }
}
