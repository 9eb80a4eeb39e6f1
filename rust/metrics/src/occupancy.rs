//! How many waves of a kernel fit on a SIMD, what limits that, and what would let more fit.

use crate::device::Scope;

/// A dispatch's properties, as they were recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Launch {
    /// The work-items of the grid.
    pub grid: Option<u64>,
    /// The work-items of a workgroup.
    pub workgroup: Option<u64>,
    /// A workgroup's bytes of LDS.
    pub lds: Option<u64>,
    /// A work-item's bytes of scratch.
    pub scratch: Option<u64>,
    /// The column `vgpr` of rocprof before ROCm 5.3, which counts every block of registers as 4.
    pub(crate) old_vgprs: Option<u64>,
    /// A work-item's vector registers.
    pub vgprs: Option<u64>,
    /// A work-item's accumulation registers.
    pub agprs: Option<u64>,
    /// A wave's scalar registers.
    pub sgprs: Option<u64>,
    /// The work-items of a wave.
    pub wave_size: Option<u64>,
}

impl Launch {
    /// The workgroups of the grid.
    pub fn workgroups(&self) -> Option<u64> {
        Some(self.grid?.div_ceil(self.workgroup?))
    }
}

/// What keeps more waves from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Limiter {
    Vgprs,
    Agprs,
    Sgprs,
    Lds,
    WorkgroupSize,
    Grid,
    /// The SIMD is full.
    None,
}

impl Limiter {
    /// Its name in CSV and JSON, and for people.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::Vgprs => ["vgprs", "VGPRs"],
            Self::Agprs => ["agprs", "AGPRs"],
            Self::Sgprs => ["sgprs", "SGPRs"],
            Self::Lds => ["lds", "LDS"],
            Self::WorkgroupSize => ["workgroup_size", "the workgroup size"],
            Self::Grid => ["grid", "the grid"],
            Self::None => ["none", "nothing"],
        }
    }
}

/// The waves that a launch can keep on each SIMD.
#[derive(Clone, Debug, PartialEq)]
pub struct Occupancy {
    /// The mean over the SIMDs, as whole workgroups must fit.
    pub waves: f64,
    /// The most that the hardware holds.
    pub max_waves: f64,
    /// What keeps it from more.
    pub limiter: Limiter,
    /// The waves of the next step, and the change that reaches it.
    pub next: Option<(f64, String)>,
}

/// What an architecture has for waves. `metrics.toml` describes the fields.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub wave_size: u64,
    simds: u64,
    waves_per_simd: u64,
    workgroup_slots: u64,
    vgprs: u64,
    vgpr_granule: u64,
    vgpr_block: u64,
    agprs_share_vgprs: bool,
    sgprs: Option<u64>,
    lds_size: u64,
    lds_granule: u64,
    /// How many CUs, or pairs of them, can each take a workgroup.
    pub processors: Option<u64>,
}

const SGPR_GRANULE: u64 = 16;

impl Capacity {
    pub fn of(scope: &Scope) -> Option<Self> {
        let get = |name| scope.constant(name).map(|value| value as u64);
        let cus_per_workgroup = get("cus_per_workgroup")?;
        Some(Self {
            wave_size: get("wave_size")?,
            simds: get("simds_per_cu")? * cus_per_workgroup,
            waves_per_simd: get("waves_per_simd")?,
            workgroup_slots: get("workgroup_slots")?,
            vgprs: get("vgprs")?,
            vgpr_granule: get("vgpr_granule")?,
            vgpr_block: get("vgpr_block")?,
            agprs_share_vgprs: get("agprs_share_vgprs")? == 1,
            sgprs: get("sgprs"),
            lds_size: get("lds_size")?,
            lds_granule: get("lds_granule")?,
            processors: get("cus").map(|cus| cus.div_ceil(cus_per_workgroup)),
        })
    }

    /// A register of a wave with twice the lanes takes twice the room.
    fn for_waves_of(self, launch: &Launch) -> Self {
        if launch.wave_size != Some(2 * self.wave_size) {
            return self;
        }
        let [vgprs, vgpr_granule, vgpr_block] =
            [self.vgprs, self.vgpr_granule, self.vgpr_block].map(|count| count / 2);
        Self { wave_size: 2 * self.wave_size, vgprs, vgpr_granule, vgpr_block, ..self }
    }

    /// Whether the tool cannot have known this GPU, and so counted each block of registers as 4.
    /// rocprofv3 did that on gfx950.
    pub fn is_undercounted(&self, launch: &Launch) -> bool {
        let (block, agprs) = (self.for_waves_of(launch).vgpr_block, launch.agprs);
        // Without the size of its waves, a kernel on RDNA may rightly have blocks of 4.
        let is_size_known = launch.wave_size.is_some() || self.wave_size == 64;
        is_size_known && agprs == Some(0) && launch.vgprs.is_some_and(|vgprs| vgprs % block != 0)
    }

    /// The launch with the registers that the hardware gives it.
    pub fn corrected(&self, launch: Launch, is_undercounted: bool) -> Launch {
        let scaled = |count: u64| count.saturating_mul(self.for_waves_of(&launch).vgpr_block) / 4;
        let Some(old) = launch.old_vgprs else {
            let vgprs = launch.vgprs.map(|it| if is_undercounted { scaled(it) } else { it });
            return Launch { vgprs, ..launch };
        };
        // The old layout adds 8 to the SGPRs, and does not round them.
        let sgprs = launch.sgprs.map(|it| it.saturating_add(7) / SGPR_GRANULE * SGPR_GRANULE);
        Launch { vgprs: Some(scaled(old)), sgprs, ..launch }
    }

    /// `None` if the launch lacks its sizes or registers, or could not run on this GPU.
    pub fn occupancy(&self, launch: &Launch) -> Option<Occupancy> {
        let this = self.for_waves_of(launch);
        let (simds, size) = (this.simds, launch.workgroup?.div_ceil(this.wave_size));
        let (vgprs, agprs) = (launch.vgprs?, launch.agprs.unwrap_or(0));
        let registers =
            if this.agprs_share_vgprs { vgprs.saturating_add(agprs) } else { vgprs.max(agprs) };
        let fitting = |room: u64, used: u64, granule: u64| {
            (room / granule).checked_div(used.div_ceil(granule)).unwrap_or(u64::MAX)
        };
        let workgroups = |waves: u64| waves.min(this.waves_per_simd) * simds / size;
        let slots = if size > 1 { this.workgroup_slots } else { u64::MAX };
        let by_size = workgroups(u64::MAX).min(slots);
        let by_vgprs = workgroups(fitting(this.vgprs, registers, this.vgpr_granule));
        let sgprs = this.sgprs.zip(launch.sgprs);
        let by_sgprs = workgroups(sgprs.map_or(u64::MAX, |it| fitting(it.0, it.1, SGPR_GRANULE)));
        let by_lds = fitting(this.lds_size, launch.lds.unwrap_or(0), this.lds_granule);
        let count = Some(by_size.min(by_vgprs).min(by_sgprs).min(by_lds)).filter(|&it| it > 0)?;
        let waves_of = |workgroups: u64| (workgroups * size) as f64 / simds as f64;
        let (waves, max_waves) = (waves_of(count), this.waves_per_simd as f64);
        let with = |limiter, next| Occupancy { waves, max_waves, limiter, next };

        let grid = launch.workgroups().zip(this.processors);
        if let Some((has, processors)) = grid.filter(|(has, processors)| *has < count * processors)
        {
            let change = format!("a grid of {} workgroups, not {has}", count * processors);
            let reached = waves_of(has) / processors as f64;
            return Some(Occupancy {
                waves: reached,
                ..with(Limiter::Grid, Some((waves, change)))
            });
        }
        if waves == max_waves {
            return Some(with(Limiter::None, None));
        }
        if count == by_size {
            let change = format!("workgroups of {} work-items", simds * this.wave_size);
            let resized = Launch { workgroup: Some(simds * this.wave_size), grid: None, ..*launch };
            let next = (size != simds).then(|| self.occupancy(&resized)).flatten();
            let next = next.map(|it| (it.waves, change)).filter(|next| next.0 > waves);
            return Some(with(Limiter::WorkgroupSize, next));
        }

        // Every resource that allows no further workgroup must shrink.
        let needed = ((count + 1) * size).div_ceil(simds);
        let share = |room: u64, parts: u64, granule: u64| room / parts / granule * granule;
        // AMD's tools misread 132 VGPRs or more as 128 fewer, and those as AGPRs.
        let is_agprs = this.agprs_share_vgprs && agprs > vgprs && !(128..136).contains(&agprs);
        let noun = if this.agprs_share_vgprs && agprs >= 8 { "VGPRs and AGPRs" } else { "VGPRs" };
        let mut limits = Vec::new();
        // LDS comes first, because LLVM pads the registers of a kernel that it limits.
        if by_lds == count {
            let most = share(this.lds_size, count + 1, this.lds_granule);
            limits.push((Limiter::Lds, format!("at most {most} bytes of LDS")));
        }
        if by_vgprs == count {
            let most = share(this.vgprs, needed, this.vgpr_granule);
            let limiter = if is_agprs { Limiter::Agprs } else { Limiter::Vgprs };
            limits.push((limiter, format!("at most {most} {noun}")));
        }
        if let Some((room, _)) = sgprs.filter(|_| by_sgprs == count) {
            let most = share(room, needed, SGPR_GRANULE);
            limits.push((Limiter::Sgprs, format!("at most {most} SGPRs")));
        }
        let (limiters, changes): (Vec<_>, Vec<_>) = limits.into_iter().unzip();
        let others = [by_size, by_vgprs, by_sgprs, by_lds].into_iter().filter(|&it| it > count);
        let own = if by_lds == count { count + 1 } else { workgroups(needed) };
        Some(with(limiters[0], Some((waves_of(others.fold(own, u64::min)), changes.join(" and ")))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;

    fn capacity(gpu: &str) -> Capacity {
        Capacity::of(&gpu.parse::<Device>().unwrap().scope()).unwrap()
    }

    fn launch([workgroups, workgroup, vgprs, agprs, sgprs, lds]: [u64; 6]) -> Launch {
        let [grid, workgroup, vgprs, agprs, sgprs, lds] =
            [workgroups * workgroup, workgroup, vgprs, agprs, sgprs, lds].map(Some);
        Launch { grid, workgroup, vgprs, agprs, sgprs, lds, ..Launch::default() }
    }

    #[test]
    fn each_limiter_and_its_next_step() {
        const MANY: u64 = 1 << 20;
        for (gpu, sizes, expected) in [
            ("MI250X", [MANY, 256, 32, 0, 32, 0], "8 none"),
            ("MI250X", [MANY, 256, 136, 0, 32, 0], "3 vgprs 4 at most 128 VGPRs"),
            ("MI250X", [MANY, 256, 72, 128, 32, 0], "2 vgprs 3 at most 168 VGPRs and AGPRs"),
            ("MI250X", [MANY, 256, 64, 256, 32, 0], "1 agprs 2 at most 256 VGPRs and AGPRs"),
            ("MI250X", [MANY, 256, 32, 0, 112, 0], "7 sgprs 8 at most 96 SGPRs"),
            ("MI250X", [MANY, 256, 32, 0, 32, 24576], "2 lds 3 at most 21504 bytes of LDS"),
            (
                "MI250X",
                [MANY, 768, 32, 0, 32, 0],
                "6 workgroup_size 8 workgroups of 256 work-items",
            ),
            ("MI250X", [55, 256, 32, 0, 32, 0], "0.5 grid 8 a grid of 880 workgroups, not 55"),
            ("MI100", [MANY, 128, 8, 8, 16, 0], "8 workgroup_size 10 workgroups of 256 work-items"),
            ("MI355X", [MANY, 256, 32, 0, 32, 65536], "2 lds 3 at most 53760 bytes of LDS"),
            (
                "gfx1201",
                [MANY, 256, 256, 0, 128, 57856],
                "4 lds 6 at most 43520 bytes of LDS and at most 240 VGPRs",
            ),
        ] {
            let Occupancy { waves, limiter, next, .. } =
                capacity(gpu).occupancy(&launch(sizes)).unwrap();
            let next = next.map(|(waves, change)| format!(" {waves} {change}")).unwrap_or_default();
            assert_eq!(format!("{waves} {}{next}", limiter.names()[0]), expected);
        }
    }

    #[test]
    fn a_launch_that_cannot_run_has_none() {
        for sizes in
            [[1, 256, 32, 0, 32, 1 << 17], [1, 1024, 256, 0, 32, 0], [1, 64, u64::MAX, 9, 0, 0]]
        {
            assert_eq!(capacity("MI250X").occupancy(&launch(sizes)), None);
        }
    }
}
