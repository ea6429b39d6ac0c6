//! When the allocator gives freed memory back to the system.

use libmimalloc_sys::{mi_collect, mi_option_set_default, mi_option_t};

/// `mi_option_purge_delay` of mimalloc.h, which the crate does not name.
const PURGE_DELAY: mi_option_t = 15;

/// Each step of a plan frees what the next one asks for. With mimalloc's delay of one second, much of it would be given
/// back in between, and new memory is slow in a virtual machine.
pub fn keep_freed_memory_for_a_while() {
    // SAFETY: it only sets a number, before any work has begun on another thread.
    unsafe { mi_option_set_default(PURGE_DELAY, 10_000) }
}

pub fn give_back_freed_memory() {
    // SAFETY: it takes no pointer, and any thread may call it at any time.
    unsafe { mi_collect(true) }
}
