//! Reading PostgreSQL's lists and plan nodes.

use pgrx::pg_sys::{self, List, NodeTag};

/// # Safety
/// `list` is empty, or a live list that is not changed while the slice is in use.
pub unsafe fn cells<'a>(list: *const List) -> &'a [pg_sys::ListCell] {
    // SAFETY: an empty list is null, and any other has `length` cells.
    unsafe {
        list.as_ref().map_or(&[], |list| std::slice::from_raw_parts(list.elements, list.length as usize))
    }
}

/// # Safety
/// `list` is empty, or a live list of pointers to `T` that does not change for `'a`.
pub unsafe fn elements<'a, T: 'a>(list: *const List) -> impl Iterator<Item = &'a mut T> {
    // SAFETY: the caller upholds the contract.
    unsafe { cells(list).iter().map(|cell| &mut *cell.ptr_value.cast::<T>()) }
}

/// # Safety
/// `list` is empty, or a live list of pointers.
pub unsafe fn only_item<T>(list: *const List) -> Option<*mut T> {
    // SAFETY: the caller upholds the contract.
    unsafe {
        let [cell] = cells(list) else { return None };
        Some(cell.ptr_value.cast())
    }
}

/// The node, if it has this tag.
///
/// # Safety
/// `node` is null or a live node, and `T` is the struct that goes with `tag`.
pub unsafe fn node_as<'a, T>(node: *const impl Sized, tag: NodeTag) -> Option<&'a T> {
    // SAFETY: every node starts with its tag.
    unsafe { (node.cast::<pg_sys::Node>().as_ref()?.type_ == tag).then(|| &*node.cast()) }
}
