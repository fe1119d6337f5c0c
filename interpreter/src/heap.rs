//! Buffers that outlive a run, so that another can go on with them.

use heddle_calculus::{Array, BufferRef, Value};

use crate::store::Stores;

/// The `host`, `global` and `constant` buffers that some values reach. A clone shares them until either is written.
#[derive(Clone, Debug, Default)]
pub struct Heap {
    pub(crate) stores: Stores,
    pub(crate) held: Vec<Value>,
}

impl Heap {
    /// The cells of one of its buffers.
    pub fn contents(&self, buffer: &BufferRef) -> Array {
        Array::from_packed(buffer.shape, self.stores.cells(buffer).clone().flat().clone())
    }
}
