use proptest::prelude::*;
use rocprof_model::{Builder, Kernel, Operation, Span, Work};

use super::{Durations, Run, changes, find};
use crate::durations::Order;

fn run(kernels: &[(impl AsRef<str>, u64)]) -> Run {
    let mut builder = Builder::default();
    let source = builder.source("test".into(), None);
    let (process, mut begin) = (builder.process(source, 1, 0), 0);
    for (name, calls) in kernels {
        let name = builder.name(name.as_ref());
        for _ in 0..*calls {
            begin += 100;
            let (work, span) = (Work::Kernel(Kernel::default()), Span { begin, end: begin + 50 });
            builder.operation(Operation::new(work, name, process, span));
        }
    }
    builder.finish()
}

fn renames<T: AsRef<str>>(old: &[(T, u64)], new: &[(T, u64)]) -> Vec<[String; 2]> {
    let runs = [&run(old), &run(new)];
    let kernels = runs.map(|run| Durations::of_kernels(run, Order::Interleaved));
    let mut found: Vec<_> =
        find(runs, &kernels).into_iter().map(|(old, new)| [old.into(), new.into()]).collect();
    found.sort();
    found
}

#[test]
fn an_instance_is_paired_with_the_one_that_replaced_it() {
    for [old, new] in [
        ["void gemm<float, 128, true>(float*)", "void gemm<__half, 256, false>(__half*)"],
        ["void riemann<double, HLLC>(Field)", "void riemann<double, Roe>(Field)"],
        ["halo(double*)", "halo(double*, int)"],
        ["scale", "void scale<4>(float*)"],
        ["_ZL5csrsmILj128ELb1EfEvPT1_", "_ZL5csrsmILj256ELb0EdEvPT1_"],
        ["Cijk_Alik_Bljk_HHS_BH_MT64x64x32_SN_K1", "Cijk_Alik_Bljk_HHS_BH_Bias_MT128x64x16_K1"],
        ["triton_poi_fused_add_mul_3", "triton_poi_fused_add_mul_14"],
        ["softmax_kernel_0d1d2de", "softmax_kernel_0d1d2d3c"],
        ["_gemm_BLOCK_M_64_BLOCK_N_64", "_gemm_BLOCK_M_128_BLOCK_N_64"],
        ["loop_add_fusion", "loop_add_fusion_2"],
        ["__omp_offloading_32_6b6b_main_l61", "__omp_offloading_32_71a0_main_l64"],
        ["forall<main::{lambda(int)#1}>()", "forall<main::{lambda(int)#2}>()"],
        ["forall<f()::'lambda'(int)>()", "forall<f()::'lambda0'(int)>()"],
        ["elementwise<Add, at::detail::Array<3>>()", "elementwise<Add, std::array<3ul>>()"],
    ] {
        assert_eq!(renames(&[(old, 20)], &[(new, 20)]), [[old, new]]);
    }
}

#[test]
fn other_kernels_stay_added_and_removed() {
    for (old, new, calls) in [
        ("void gemm<128>()", "void gemv<128>()", 20),
        ("stage_1", "stage_2", 20),
        ("a::run<1>()", "b::run<1>()", 20),
        ("Cijk_Alik_Bljk_HHS_MT64x64", "Cijk_Ailk_Bljk_HHS_MT64x64", 20),
        ("triton_poi_fused_add_1", "triton_poi_fused_gelu_1", 20),
        ("vectorized_elementwise_kernel<4, Add>()", "vectorized_elementwise_kernel<4, Gelu>()", 20),
        ("void reduce<Max>()", "void reduce<Sum>()", 30),
        ("void step<1>()", "void step<4>()", 5),
    ] {
        assert!(renames(&[(old, 20)], &[(new, calls)]).is_empty(), "{old}");
    }
    assert!(renames(&[("k<1>", 9), ("gone", 9)], &[("k<1>", 9), ("k<2>", 9)]).is_empty());
}

#[test]
fn candidates_are_told_apart_by_name_then_calls_then_order() {
    let by_name =
        renames(&[("k<int, 1>", 9), ("k<char, 1>", 9)], &[("k<char, 2>", 9), ("k<int, 2>", 9)]);
    assert_eq!(by_name, [["k<char, 1>", "k<char, 2>"], ["k<int, 1>", "k<int, 2>"]]);
    let by_calls = renames(&[("k<1>", 10), ("k<2>", 15)], &[("k<3>", 15), ("k<4>", 10)]);
    assert_eq!(by_calls, [["k<1>", "k<4>"], ["k<2>", "k<3>"]]);
    let by_order = renames(&[("k<1>", 9), ("l", 9), ("k<2>", 9)], &[("l", 9), ("k<3>", 9)]);
    assert_eq!(by_order, [["k<2>", "k<3>"]]);
}

#[test]
fn a_run_with_more_steps_keeps_its_pairs() {
    assert_eq!(renames(&[("l", 5), ("k<1>", 10)], &[("l", 50), ("k<2>", 100)]), [["k<1>", "k<2>"]]);
}

#[test]
fn shifted_numbers_are_paired_in_order() {
    let [a, b, c] = ["triton_fused_1", "triton_fused_2", "triton_fused_3"];
    assert_eq!(renames(&[(a, 9), (b, 9)], &[(b, 9), (c, 9)]), [[a, b], [b, c]]);
}

#[test]
fn thousands_of_instances_find_their_partners() {
    let all = |tile| (0..2000).map(|at| (format!("k<{at}, {tile}>"), 1)).collect::<Vec<_>>();
    let found = renames(&all(64), &all(128).into_iter().rev().collect::<Vec<_>>());
    assert_eq!(found.len(), 2000);
    assert!(found.iter().all(|[old, new]| old.replace(", 64", ", 128") == *new));
}

#[test]
fn the_changes_are_the_parts_that_differ() {
    assert_eq!(
        changes("k<float, 64>(float*)", "k<half, 32>(half*)"),
        [["float", "half"], ["64", "32"]]
    );
    assert_eq!(changes("Cijk_MT64x64_K1", "Cijk_Bias_MT32x64_K1"), [["MT64x64", "Bias MT32x64"]]);
    assert_eq!(changes("halo(int)", "halo(int, int)"), [["", "int"]]);
}

proptest! {
    #![proptest_config(rocprof_test_support::seeded(300))]

    #[test]
    fn no_two_kernels_end_up_with_one_name(
        [old, new] in prop::array::uniform2(prop::collection::vec(
            ("(triton_|Cijk_|_Z1|__omp_offloading_|k<)[12#_é.(]{0,4}", 1..3_u64), 0..8)),
    ) {
        let found = renames(&old, &new);
        let mut names: Vec<_> = old.iter().map(|(name, _)| name).collect();
        names.sort();
        names.dedup();
        let renamed = |name: &&String| found.iter().find(|it| it[0] == **name).map_or((*name).clone(), |it| it[1].clone());
        let distinct: std::collections::BTreeSet<_> = names.iter().map(renamed).collect();
        prop_assert_eq!(distinct.len(), names.len());
    }
}
