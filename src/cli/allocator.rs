//! Tuning glibc's allocator. It reads its settings only at the start, so the program starts again.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, fs};

use rlimit::{INFINITY, Resource};

const TUNABLES: &str = "GLIBC_TUNABLES";
/// A program with capabilities does not see the tunables, and must not start again for ever.
const HAS_RESTARTED: &str = "CONJUNCT_HAS_RESTARTED";
/// With a smaller file, huge pages do not repay the millisecond.
const LARGE_FILE: u64 = 8 << 20;

/// Returns only if there is nothing to tune, or no way to.
pub fn tune() {
    let is_limited = |it: Resource| it.get_soft().is_ok_and(|limit| limit != INFINITY);
    let is_large = |path| fs::metadata(path).is_ok_and(|it| it.len() >= LARGE_FILE);
    let ours = if is_limited(Resource::AS) {
        // Each thread's arena would reserve 64 MiB of a `ulimit -v`.
        "glibc.malloc.arena_max=1"
    } else if !is_limited(Resource::DATA) && env::args_os().skip(1).any(is_large) {
        // Page faults and misses of the TLB are a quarter of a large join. An arena gets huge pages
        // only if it is mapped whole.
        "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000"
    } else {
        return;
    };
    // A program that is run by naming its loader knows only the loader's path.
    let is_loader = |it: &std::path::Path| {
        it.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"ld-"))
    };
    if let Ok(program) = env::current_exe()
        && !is_loader(&program)
        && env::var_os(HAS_RESTARTED).is_none()
    {
        let tunables = combined(ours, &env::var(TUNABLES).unwrap_or_default());
        let mut again = Command::new(program);
        _ = again
            .args(env::args_os().skip(1))
            .env(TUNABLES, tunables)
            .env(HAS_RESTARTED, "1")
            .exec();
    }
}

/// The user's own come last, and so win. glibc 2.39 ignores a whole list that has an empty item.
fn combined(ours: &str, theirs: &str) -> String {
    if theirs.is_empty() { ours.into() } else { format!("{ours}:{theirs}") }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_list_has_no_empty_item() {
        assert_eq!(["", "a=2"].map(|theirs| super::combined("a=1", theirs)), ["a=1", "a=1:a=2"]);
    }
}
