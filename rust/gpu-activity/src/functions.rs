//! What is known of each HIP and HSA function. Ids differ between releases, so the source is asked
//! for a function's name at its first call.

use std::sync::OnceLock;

use rocprof_model::{Api, Role};

use crate::ApiCallback;

/// HIP has some 500 functions, and HSA 200.
const MAX_FUNCTIONS: usize = 4096;
const LAUNCH_WORDS: [&str; 5] = ["Launch", "Memcpy", "Memset", "Prefetch", "memory_async_copy"];
/// These are not recorded: the compiler puts them around every `<<<>>>`.
const HIDDEN_FUNCTIONS: [&str; 2] = ["__hipPushCallConfiguration", "__hipPopCallConfiguration"];

pub struct Function<Layout> {
    /// What all its calls have in common.
    pub call: ApiCallback,
    /// Where the source puts its arguments.
    pub layout: Layout,
    pub is_shown: bool,
}

impl<Layout> Function<Layout> {
    pub fn new(api: Api, name: &'static str, layout: Layout) -> Self {
        let may_launch = LAUNCH_WORDS.iter().any(|word| name.contains(word))
            && !(name.contains("Graph") && name.contains("Node"));
        let (role, stream, argument) = (Role::of(name), None, None);
        let call = ApiCallback { api, name, correlation: 0, may_launch, role, stream, argument };
        Self { call, layout, is_shown: !HIDDEN_FUNCTIONS.contains(&name) }
    }
}

/// The functions of one range of ids.
pub struct Functions<Layout>(Box<[OnceLock<Box<Function<Layout>>>]>);

impl<Layout> Default for Functions<Layout> {
    fn default() -> Self {
        Self((0..MAX_FUNCTIONS).map(|_| OnceLock::new()).collect())
    }
}

impl<Layout> Functions<Layout> {
    #[inline]
    pub fn get(
        &self,
        id: u32,
        describe: impl FnOnce() -> Function<Layout>,
    ) -> Option<&Function<Layout>> {
        Some(self.0.get(id as usize)?.get_or_init(|| Box::new(describe())))
    }
}
