//! Pseudo-random tie-breaking that is identical in every process and release.

/// FNV-1a. No library hasher guarantees a stable output.
pub fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// Mixes two results of [`stable_hash`] with SplitMix64's finalizer.
pub fn compute_tie_breaker(workload_hash: u64, cluster_hash: u64) -> u64 {
    let mut hash = workload_hash.rotate_left(32) ^ cluster_hash;
    hash = (hash ^ (hash >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    hash = (hash ^ (hash >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    hash ^ (hash >> 31)
}

#[test]
fn stable_hash_matches_published_fnv_test_vector() {
    assert_eq!(stable_hash("foobar"), 0x8594_4171_f739_67e8);
}
