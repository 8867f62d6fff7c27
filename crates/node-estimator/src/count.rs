/// The estimate when nothing limits it: the maximum of the gRPC API's `int32`.
pub const UNLIMITED: u32 = i32::MAX as u32;

pub(crate) fn clamp_count(count: i64) -> u32 {
    count.clamp(0, UNLIMITED.into()) as u32
}
