//! What a panic does. It ends the process, since a node with a dead worker would look healthy and
//! deliver nothing. But users' input to another project's parser must not be able to do that.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static CONTAINED: Cell<bool> = const { Cell::new(false) };
}

pub fn end_the_process() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        // The message of a contained one may quote users' text.
        if !CONTAINED.get() {
            report(panic);
            std::process::abort();
        }
    }));
}

/// `None` if `work` panicked. It must leave nothing half changed that outlives it.
pub fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    let before = CONTAINED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CONTAINED.set(before);
    result.ok()
}
