//! The names of the reduction rules, which steps, errors and variants speak of. The rules themselves are in `rules/`.

macro_rules! rules {
    ($($rule:ident)*) => {
        /// A reduction rule. `heddle rules` prints the text of each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum Rule { $($rule),* }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            /// Its name in traces, errors and the docs.
            pub fn name(self) -> &'static str {
                [$(concat!("E-", stringify!($rule))),*][self as usize]
            }
        }
    };
}

rules! {
    Prim Id Tuple Struct Field Dim Lambda Assert Print
    Let Assign If Logic While For ForNext Break Continue Call Return Leave
    Array Index Builtin Fold FoldNext Comprehension Collect OnDevice
    Load Store Scratch
    StrongLoad StrongStore Rmw Fence Promise
    Alloc Upload Download Copy CopyAsync Launch
    Devices Stream On View Record After Wait
    Sync SyncWarp Exchange Retire
    Masked
    Begin Start End Transfer Pass Finish
}

impl Rule {
    /// Whether it is that of an atomic, an accumulation or a fence.
    pub fn is_strong(self) -> bool {
        matches!(self, Self::StrongLoad | Self::StrongStore | Self::Rmw | Self::Fence)
    }
}
