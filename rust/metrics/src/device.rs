//! Which GPU a kernel ran on, and what the table's names mean there.

use std::str::FromStr;

use rocprof_model::{Gpu, Specification};

use crate::formula::Formula;
use crate::table::{Definition, Hardware, Roof, TABLE};

/// A GPU, as far as it is known. The default is an unknown one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// The table's name of the product.
    pub product: Option<&'static str>,
    /// The instruction set, such as `gfx90a`. The table may not have it.
    pub target: Option<String>,
    /// What the input says, which counts before the table.
    specification: Specification,
}

/// Says whether a counter or a dispatch's property has values.
pub type IsRecorded<'a> = &'a dyn Fn(&str) -> bool;

/// People and drivers differ in case, spaces and dashes.
fn key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase()
}

/// The architecture that has this target or other name.
fn architecture(name: &str) -> Option<(&'static String, &'static Hardware)> {
    let wanted = key(name.split(':').next()?);
    let mut all = TABLE.architectures.iter();
    all.find(|(own, it)| it.names.iter().chain([*own]).any(|name| key(name) == wanted))
}

fn target_of(product: &'static Hardware) -> &'static str {
    product.like.as_deref().unwrap_or_default()
}

/// The product whose name is the longest part of `name`.
fn product_in(name: &str) -> Option<(&'static String, &'static Hardware)> {
    let name = key(name);
    // No digit may follow, or "MI50" would match "MI500".
    let is_part = |own: &String| {
        name.split_once(&key(own)).is_some_and(|(_, rest)| !rest.starts_with(char::is_numeric))
    };
    TABLE.products.iter().filter(|(own, _)| is_part(own)).max_by_key(|(own, _)| own.len())
}

impl FromStr for Device {
    type Err = String;

    /// A product or an architecture, as a user names it.
    fn from_str(name: &str) -> Result<Self, String> {
        if let Some((own, _)) = architecture(name) {
            let target = name.split(':').next().map(key).filter(|it| it.starts_with("gfx"));
            return Ok(Self { target: target.or(Some(own.clone())), ..Self::default() });
        }
        // Radeon's numbers are often given without "RX".
        let Some((product, hardware)) = product_in(name).or(product_in(&format!("RX{name}")))
        else {
            let known = TABLE.products.keys().chain(TABLE.architectures.keys());
            return Err(format!("expected one of {}", Vec::from_iter(known.cloned()).join(", ")));
        };
        let target = Some(target_of(hardware).into());
        Ok(Self { product: Some(product), target, ..Self::default() })
    }
}

impl Device {
    /// The GPU that an input describes.
    pub fn of(gpu: &Gpu) -> Self {
        let target = gpu.target.split(':').next().unwrap_or_default();
        // PyTorch has only the first digits of a target, and `x` for the last.
        let fits = |product: &'static Hardware| match target.strip_suffix('x') {
            Some(start) => target_of(product).starts_with(start),
            None => {
                architecture(target).map(|it| it.0)
                    == architecture(target_of(product)).map(|it| it.0)
            }
        };
        let cus = gpu.specification.cus.map(|cus| [Formula::Number(cus.into())]);
        // Radeons with equal CUs differ in their memory.
        let by_size = TABLE.products.iter().find(|(_, it)| {
            let is_as_large = cus.as_ref().is_some_and(|cus| it.definitions["cus"].0 == cus);
            is_as_large && fits(it) && target.starts_with("gfx9")
        });
        let product = product_in(&gpu.name).filter(|(_, it)| fits(it)).or(by_size);
        let target = match product {
            Some((_, product)) if target.ends_with('x') => target_of(product),
            None if target == "gfx94x" => "gfx942",
            None if target == "gfx95x" => "gfx950",
            _ => target,
        };
        Self {
            product: product.map(|(name, _)| name.as_str()),
            target: Some(target.into()),
            specification: gpu.specification.clone(),
        }
    }

    /// Whether both have the same architecture in the table.
    pub fn is_like(&self, other: &Self) -> bool {
        self.architecture().map(|it| it.0) == other.architecture().map(|it| it.0)
    }

    /// This GPU as the user named it, with the figures that the input has of the same architecture.
    pub fn in_place_of(&self, recorded: &Self) -> Self {
        if !self.is_like(recorded) {
            return self.clone();
        }
        Self { product: self.product.or(recorded.product), ..recorded.clone() }
    }

    fn architecture(&self) -> Option<(&'static String, &'static Hardware)> {
        architecture(self.target.as_deref()?)
    }

    /// Such as `MI250X (gfx90a)`. `None` if nothing is known.
    pub fn label(&self) -> Option<String> {
        let target = self.target.as_ref()?;
        Some(self.product.map_or(target.clone(), |product| format!("{product} ({target})")))
    }

    /// Prepares the definitions for use.
    pub(crate) fn scope(&self) -> Scope<'_> {
        let product = self.product.map(|name| &TABLE.products[name]);
        let parent = |it: &&Hardware| Some(architecture(it.like.as_deref()?)?.1);
        let architectures = std::iter::successors(self.architecture().map(|it| it.1), parent);
        let hardware = product.into_iter().chain(architectures).collect();
        Scope { hardware, specification: &self.specification }
    }
}

/// The definitions that hold on one GPU.
pub struct Scope<'a> {
    /// The most specific comes first.
    hardware: Vec<&'static Hardware>,
    specification: &'a Specification,
}

impl Scope<'_> {
    fn stated(&self, name: &str) -> Option<f64> {
        let Specification { cus, clock_mhz, xcds, l2_channels, scalar_caches, .. } =
            *self.specification;
        match name {
            "cus" => cus.map(f64::from),
            "clock_mhz" => clock_mhz.map(f64::from),
            "xcds" => xcds.map(f64::from),
            "l2_channels" => l2_channels.map(f64::from),
            "scalar_caches" => scalar_caches.map(f64::from),
            "hbm_gb_per_s" => self.specification.memory_gb_per_s,
            _ => None,
        }
        // Drivers give 0 for what they do not know.
        .filter(|&value| value > 0.0)
    }

    /// A name's formula in terms of what was recorded.
    pub fn name(&self, name: &str, has: IsRecorded) -> Option<Formula<String>> {
        if let Some(value) = self.stated(name) {
            return Some(Formula::Number(value));
        }
        if name.contains(char::is_uppercase) || ["duration_ns", "vgpr"].contains(&name) {
            return has(name).then(|| Formula::Leaf(name.into()));
        }
        let is_named = |level: &&Roof| name.strip_suffix("_percent") == Some(&level.name);
        if let Some(level) = TABLE.levels.iter().find(is_named) {
            let divide = |a, b| Formula::Operation('/', Box::new([a, b]));
            let rate = divide(self.first(&level.amount, has)?, self.name("duration_ns", has)?);
            return Some(divide(rate, Formula::Number(self.ceiling(level)?.0 / 100.0)));
        }
        let own = self.hardware.iter().find_map(|hardware| hardware.definitions.get(name));
        let metric = || Some(&TABLE.metrics.iter().find(|metric| metric.name == name)?.formulas);
        self.first(own.or_else(metric).or_else(|| TABLE.terms.get(name))?, has)
    }

    /// The first of a definition's formulas that can be computed.
    pub fn first(&self, definition: &Definition, has: IsRecorded) -> Option<Formula<String>> {
        definition.0.iter().find_map(|formula| {
            formula.substitute(&mut |name| {
                self.name(&name.text, has).or(name.is_optional.then_some(Formula::Number(0.0)))
            })
        })
    }

    /// The value of a name that needs no counter.
    pub fn constant(&self, name: &str) -> Option<f64> {
        Some(self.name(name, &|_| false)?.compute(&|_| f64::NAN))
    }

    /// The value of a definition that needs no counter.
    pub fn peak(&self, definition: &Definition) -> Option<f64> {
        Some(self.first(definition, &|_| false)?.compute(&|_| f64::NAN))
    }

    /// A roof's ceiling, and whether it was measured.
    pub fn ceiling(&self, roof: &Roof) -> Option<(f64, bool)> {
        let mut ceilings = self.specification.ceilings.iter();
        let measured =
            ceilings.find(|(name, value)| key(name) == key(&roof.measured) && *value > 0.0);
        measured.map(|&(_, value)| (value, true)).or_else(|| Some((self.peak(&roof.peak)?, false)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recorded(target: &str, name: &str, cus: u32) -> Device {
        let specification = Specification::new(Some(cus), None);
        Device::of(&Gpu { node_id: 0, target: target.into(), name: name.into(), specification })
    }

    #[test]
    fn names_as_people_type_them() {
        for (name, label) in [
            ("mi250x", "MI250X (gfx90a)"),
            ("AMD Instinct MI-300A", "MI300A (gfx942)"),
            ("MI200", "gfx90a"),
            ("GFX90A:xnack-", "gfx90a"),
            ("7900 xtx", "RX 7900 XTX (gfx1100)"),
            ("gfx1035", "gfx1035"),
        ] {
            assert_eq!(name.parse::<Device>().unwrap().label().unwrap(), label);
        }
        assert!("MI500".parse::<Device>().unwrap_err().starts_with("expected one of MI50, MI60"));
    }

    #[test]
    fn gpus_as_inputs_describe_them() {
        for (device, label) in [
            (recorded("gfx90a", "AMD Instinct MI250X", 110), "MI250X (gfx90a)"),
            (recorded("gfx90x", "AMD Radeon Graphics", 104), "MI210 (gfx90a)"),
            (recorded("gfx90x", "", 120), "MI100 (gfx908)"),
            (recorded("gfx94x", "", 80), "gfx942"),
            (recorded("gfx942", "MI300A_A1", 228), "MI300A (gfx942)"),
            (recorded("gfx1031", "AMD Radeon Graphics", 60), "gfx1031"),
        ] {
            assert_eq!(device.label().unwrap(), label);
        }
    }

    #[test]
    fn a_partition_has_its_share() {
        let one_die = recorded("gfx942", "AMD Instinct MI300X", 38);
        let values = ["xcds", "l2_channels", "hbm_gb_per_s"].map(|it| one_die.scope().constant(it));
        assert_eq!(values, [1.0, 16.0, 665.6].map(Some));
    }

    /// The figures are those of AMD's data sheets, in TFLOP/s. An MI250X has two GPUs.
    #[test]
    fn peaks_agree_with_the_data_sheets() {
        for (product, metric, sheet) in [
            ("MI50", "valu_gflops", 13.3),
            ("MI100", "mfma_f16_gflops", 184.6),
            ("MI250X", "mfma_f64_gflops", 95.7 / 2.0),
            ("MI300X", "mfma_f8_gflops", 2614.9),
            ("MI300A", "mfma_bf16_gflops", 980.6),
            ("MI355X", "mfma_f6f4_gflops", 10066.3),
            ("RX 7900 XTX", "valu_gflops", 61.4),
            ("RX 9070 XT", "valu_gflops", 48.7),
        ] {
            let metric = TABLE.metrics.iter().find(|it| it.name == metric).unwrap();
            let peak = product.parse::<Device>().unwrap().scope().peak(&metric.peak).unwrap();
            assert!((peak / 1000.0 / sheet - 1.0).abs() < 0.005, "{product}: {peak}");
        }
    }
}
